// map, pool and fork when things go wrong, against a provider in memory.
import type { SandboxHandle } from "beachside";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { FakeProvider, Mutation } from "../../model-tests/fake/provider.js";
import { failureOf, fake } from "./support.js";

const until = (holds: () => unknown) => vi.waitUntil(holds, { timeout: 60_000, interval: 5 });
const count = (provider: FakeProvider, request: string) =>
  provider.received.filter((each) => each === request).length;

/** Lets `strike` answer the chosen requests of one kind, counted from 1. */
function tamper(
  provider: FakeProvider,
  request: string,
  isChosen: (nth: number) => boolean,
  strike: (mutation: Mutation) => void,
) {
  const usual = provider.onMutation;
  let nth = 0;
  provider.onMutation = (mutation) =>
    (`${mutation.kind}.${mutation.request}` === request && isChosen(++nth) ? strike : usual)(
      mutation,
    );
}

function failStart(mutation: Mutation) {
  mutation.apply().nativeState = "failed";
  mutation.accept();
}

function* forever() {
  for (let item = 0; ; item += 1) yield item;
}

async function collect<Item>(items: AsyncIterable<Item>) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

describe("map", () => {
  test("works on each item once, within its concurrency, although starts fail", async () => {
    const { client, provider } = await fake();
    tamper(provider, "sandbox.create", (nth) => nth % 10 === 0, failStart);
    const running: number[] = [];
    const work = vi.fn((_: SandboxHandle, item: number) => {
      running.push(provider.live("sandbox").filter((one) => one.nativeState === "running").length);
      if (item === 7) throw new Error("seven");
      return item * 2;
    });
    const items = Array.from({ length: 30 }, (_, item) => item);
    const ends = await collect(client.sandboxes.map(items, work, { concurrency: 4 }));
    expect(
      ends.sort((a, b) => a.index - b.index).map((end) => end.error?.message ?? end.result),
    ).toEqual(items.map((item) => (item === 7 ? "seven" : item * 2)));
    expect([work.mock.calls.length, Math.max(...running)]).toEqual([30, 4]);
    expect([count(provider, "sandbox.create"), provider.live("sandbox")]).toEqual([33, []]);
  });

  test("gives an item the error of a sandbox that never starts", async () => {
    const { client, provider } = await fake();
    tamper(provider, "sandbox.create", () => true, failStart);
    const work = vi.fn();
    expect(await collect(client.sandboxes.map(["a"], work))).toMatchObject([
      { item: "a", error: { code: "UNAVAILABLE" } },
    ]);
    expect([work.mock.calls, provider.live("sandbox")]).toEqual([[], []]);
  });

  test.for(["break", "abort", "source"])("destroys all that it made after a %s", async (how) => {
    const { client, provider } = await fake();
    const abort = new AbortController();
    const signals: AbortSignal[] = [];
    let breakSource!: () => void;
    async function* items() {
      yield* [0, 1, 2];
      await new Promise((_, reject) => (breakSource = () => reject(new Error("source"))));
    }
    const ends = client.sandboxes.map(
      items(),
      (_, item, { signal }) => (signals.push(signal), item === 0 ? item : new Promise(() => {})),
      { signal: abort.signal },
    );
    await ends.next();
    await until(() => signals.length === 3);
    if (how === "break") await ends.return(undefined);
    else {
      (how === "abort" ? () => abort.abort() : breakSource)();
      await expect(ends.next()).rejects.toThrow(how);
    }
    expect([provider.live("sandbox"), signals[0]!.aborted]).toEqual([[], true]);
  });

  test("ends cleanly when its source aborts it at the first item", async () => {
    const { client, provider } = await fake();
    const abort = new AbortController();
    function* items() {
      abort.abort();
      yield 1;
    }
    const ends = collect(client.sandboxes.map(items(), () => {}, { signal: abort.signal }));
    expect([(await failureOf(ends)).code, provider.live("sandbox")]).toEqual(["WAIT_ABORTED", []]);
  });

  test("reads an endless source no faster than its results are read", async () => {
    const { client, provider } = await fake();
    const ends = client.sandboxes.map(forever(), () => {}, { concurrency: 2 });
    await ends.next();
    await until(() => provider.live("sandbox").length === 0);
    await ends.return(undefined);
    expect(count(provider, "sandbox.create")).toBeLessThan(10);
  });

  test("rejects at once when no sandbox could ever start, and says when one stays", async () => {
    const { client, provider } = await fake({ reconcileSeconds: 0 });
    const refused = collect(
      client.sandboxes.map(forever(), () => {}, { from: { network: "none" } }),
    );
    expect([(await failureOf(refused)).code, provider.received]).toEqual(["UNSUPPORTED", []]);

    tamper(
      provider,
      "sandbox.destroy",
      () => true,
      (mutation) => mutation.refuse(),
    );
    await expect(collect(client.sandboxes.map([1], () => {}))).rejects.toThrow(
      "1 of the sandboxes",
    );
  });
});

describe("a pool", () => {
  test("hands a connected sandbox over with no request, refills, and replaces one that died", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const { client, provider } = await fake();
    const guestOf = provider.guestOf;
    provider.guestOf = (box) => ({ ...guestOf(box), stayWarm: () => () => {} });
    const pool = client.sandboxes.pool({ size: 2 });
    await pool.ready();
    const reads = (provider.onTell = vi.fn());
    const box = await pool.acquire();
    expect([reads.mock.calls, count(provider, "sandbox.create")]).toEqual([[], 2]);
    await pool.ready();

    const dead = provider.live("sandbox").find(({ id }) => id !== box.id)!;
    dead.nativeState = "failed";
    await vi.advanceTimersByTimeAsync(30_000);
    await until(() => dead.nativeState === "deleted" && pool.available === 2);
    await pool.close();
    expect([count(provider, "sandbox.create"), provider.live("sandbox")]).toEqual([4, []]);
  });

  test("asks about a sandbox that has no channel, and gives each caller a living one", async () => {
    const { client, provider } = await fake();
    await using pool = client.sandboxes.pool({ size: 3 });
    await pool.waitFor("full");
    for (const dead of provider.live("sandbox").slice(0, 2)) dead.nativeState = "failed";
    const boxes = await Promise.all([pool.acquire(), pool.acquire(), pool.acquire()]);
    expect(boxes.map(({ id }) => provider.entries.get(id)?.nativeState)).toEqual(
      Array(3).fill("running"),
    );
  });

  test("serves more callers than its size, each with its own sandbox", async () => {
    const { client } = await fake();
    await using pool = client.sandboxes.pool({ size: 1 });
    const boxes = await Promise.all(Array.from({ length: 5 }, () => pool.acquire()));
    expect(new Set(boxes.map(({ id }) => id)).size).toBe(5);
  });

  test("that is closed while it fills leaves none, and turns its callers away", async () => {
    const { client, provider, intercept } = await fake();
    const creating = intercept();
    const pool = client.sandboxes.pool({ size: 1 });
    const waiting = failureOf(pool.acquire());
    const create = await creating;
    const closed = pool.close();
    create.accept();
    await closed;
    expect([(await waiting).code, provider.live("sandbox")]).toEqual(["CLIENT_CLOSED", []]);
  });

  test("tells its caller why it cannot fill", async () => {
    const { client } = await fake();
    await using pool = client.sandboxes.pool({ size: 2, from: { network: "none" } });
    expect((await failureOf(pool.acquire())).code).toBe("UNSUPPORTED");
  });
});

describe("closing the client", () => {
  test("destroys the sandboxes of an open pool, acquired ones too, and no others", async () => {
    const { client, provider } = await fake();
    const { id } = await client.sandboxes.create();
    const pool = client.sandboxes.pool({ size: 2 });
    await pool.acquire();
    await pool.ready();
    await client.close();
    expect(provider.live("sandbox")).toMatchObject([{ id }]);
    await pool.close();
  });

  test("destroys the sandbox of a snapshot that is being built", async () => {
    const { client, provider } = await fake();
    const build = vi.fn(() => new Promise(() => {}));
    const ended = failureOf(client.snapshots.getOrCreate("key", build));
    await until(() => build.mock.calls.length === 1);
    await client.close();
    expect([provider.live("sandbox"), (await ended).code]).toEqual([[], "CLIENT_CLOSED"]);
  });

  test("lets a capture end, and then destroys its builder", async () => {
    const { client, provider } = await fake();
    const held: Mutation[] = [];
    tamper(
      provider,
      "snapshot.create",
      () => true,
      (mutation) => held.push(mutation),
    );
    const built = client.snapshots.getOrCreate("key", () => {}).catch(() => {});
    await until(() => held.length === 1);
    const closed = client.close();
    held[0]!.accept();
    await Promise.all([closed, built]);
    expect(provider.live("sandbox")).toEqual([]);
  });

  test("ends a map, and destroys its sandboxes", async () => {
    const { client, provider } = await fake();
    const work = vi.fn(() => new Promise(() => {}));
    const ended = failureOf(collect(client.sandboxes.map(forever(), work, { concurrency: 2 })));
    await until(() => work.mock.calls.length === 2);
    await client.close();
    expect([provider.live("sandbox"), (await ended).code]).toEqual([[], "CLIENT_CLOSED"]);
  });
});

describe("a fork", () => {
  test("leaves only its copies", async () => {
    const { client, provider } = await fake();
    const forks = await (await client.sandboxes.create()).fork({ count: 3 });
    expect([forks.length, provider.live("sandbox").length, provider.live("snapshot")]).toEqual([
      3,
      4,
      [],
    ]);
  });

  test.for(["failure", "abort"])("leaves nothing after a %s", async (how) => {
    const { client, provider } = await fake();
    const source = await client.sandboxes.create();
    const abort = new AbortController();
    const abortStart = (mutation: Mutation) => (abort.abort(), mutation.accept());
    tamper(
      provider,
      "sandbox.restore",
      (nth) => nth === 2,
      how === "abort" ? abortStart : failStart,
    );
    const { code } = await failureOf(source.fork({ count: 3 }, { signal: abort.signal }));
    expect(code).toBe(how === "abort" ? "WAIT_ABORTED" : "UNAVAILABLE");
    expect([provider.live("sandbox"), provider.live("snapshot")]).toMatchObject([
      [{ id: source.id }],
      [],
    ]);
  });

  test("that meets close() leaves no snapshot", async () => {
    const { client, provider } = await fake();
    const source = await client.sandboxes.create();
    await client.sandboxes.pool({ size: 1 }).ready();
    const [error] = await Promise.all([failureOf(source.fork()), client.close()]);
    expect(error).toMatchObject({ code: "CLIENT_CLOSED", effect: "none" });
    expect(provider.live("snapshot")).toEqual([]);
  });

  test("admits an effect when it fails after restarting its source", async () => {
    const { client, provider } = await fake();
    const source = await client.sandboxes.create();
    tamper(
      provider,
      "sandbox.restore",
      () => true,
      (mutation) => mutation.refuse(),
    );
    const effectOfRefusal = async () => (await failureOf(source.fork())).effect;
    expect(await effectOfRefusal()).toBe("none");
    provider.capturesStopped = true;
    expect(await effectOfRefusal()).toBe("partial");
    expect([count(provider, "sandbox.resume"), provider.live("snapshot")]).toEqual([1, []]);
  });

  test.for([
    [{ env: { "a b": "" } }, "env"],
    [{ network: "none" }, "network"],
    [{ network: { allow: ["not a host!"] } }, "allow"],
    [{ mounts: [{ volume: "id" as never, path: "/data", access: "read-write" }] }, "volume"],
  ] as const)("checks its input before it captures: %j", async ([input, word]) => {
    const { client, provider } = await fake();
    const source = await client.sandboxes.create();
    await expect(source.fork(input)).rejects.toThrow(word);
    expect(provider.received).toEqual(["sandbox.create"]);
  });
});
