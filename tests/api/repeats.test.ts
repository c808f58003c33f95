// What is sent again, and what one wrong answer from a provider cannot do.
import type { BeachsideError } from "beachside";
import { refused, unconfirmed } from "beachside/adapter";
import { expect, onTestFinished, test, vi } from "vitest";
import type { Mutation } from "../../model-tests/fake/provider.js";
import { answer, lose, pause, refuse, timed } from "./scripted.js";
import { failureOf, fake } from "./support.js";

test.for(["uniqueSubmissions", "idempotentCreates"])(
  "a lost create is sent again where the adapter declares %s",
  async (guarantee) => {
    const { client, provider } = await fake({}, { [guarantee]: true });
    answer(provider, lose, lose);
    expect((await client.sandboxes.create()).state).toBe("running");
    expect([provider.received.length, provider.live("sandbox").length]).toEqual([3, 1]);
  },
);

test("a repeat that hangs past reconcileSeconds is followed by one more try", async () => {
  const { client, provider } = await fake({}, { uniqueSubmissions: true });
  const hang = (mutation: Mutation) => void setTimeout(() => mutation.lose(), 60_000);
  answer(provider, lose, hang);
  expect((await timed(() => client.sandboxes.create())).result.state).toBe("running");
  answer(provider, lose, hang, hang);
  const { result } = await timed(() => failureOf(client.sandboxes.create()));
  expect([result.code, provider.received.length]).toEqual(["OUTCOME_UNKNOWN", 6]);
});

test("a create whose caller has left is not sent again after a refusal", async () => {
  const { client, provider } = await fake();
  const abort = new AbortController();
  answer(provider, (create) => {
    abort.abort();
    setTimeout(() => create.refuse(true, "UNAVAILABLE"), 100);
  });
  await timed(() => failureOf(client.sandboxes.create({}, { signal: abort.signal })));
  expect(provider.received).toEqual(["sandbox.create"]);
});

test("a destroy whose caller has left still waits out a rate limit", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  const abort = new AbortController();
  answer(provider, (destroy) => {
    abort.abort();
    setTimeout(() => destroy.refuse(true, "RATE_LIMIT"), 100);
  });
  const { result } = await timed(() => failureOf(box.destroy({ signal: abort.signal })));
  expect([result.code, provider.live("sandbox")]).toEqual(["WAIT_ABORTED", []]);
});

test.for([0, 1])(
  "a lost renewal that waits behind a lost suspend is dropped when its caller leaves, with %i queued behind it",
  async (later) => {
    const { client, provider } = await fake();
    const box = await client.sandboxes.create();
    const abort = new AbortController();
    const suspendThenLose = (renewal: Mutation) => {
      void failureOf(box.suspend());
      void pause(1).then(() => renewal.lose());
      if (later) void pause(3).then(() => box.renew({ forSeconds: 900 }));
      void pause(4).then(() => abort.abort());
    };
    answer(provider, suspendThenLose, lose);
    const { result } = await timed(() =>
      failureOf(box.renew({ forSeconds: 5 }, { signal: abort.signal })),
    );
    expect(result.code).toBe("WAIT_ABORTED");
    expect(provider.received.filter((name) => name === "sandbox.renew")).toHaveLength(1 + later);
  },
);

test("a lost renewal is sent again once a lost suspend beside it has given up", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  let suspension: Promise<BeachsideError> | undefined;
  const suspendThenLose = (renewal: Mutation) => {
    suspension = failureOf(box.suspend());
    void pause(1).then(() => renewal.lose());
  };
  answer(provider, suspendThenLose, lose);
  await timed(() => box.renew({ forSeconds: 600 }));
  expect((await suspension)?.code).toBe("OUTCOME_UNKNOWN");
  expect(provider.received.slice(1)).toEqual(["sandbox.renew", "sandbox.suspend", "sandbox.renew"]);
});

test("a renewal is sent, though an equal one that nobody waited for is still in line", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  await box.submitRenew({ forSeconds: 600 });
  await box.renew({ forSeconds: 600 });
  expect(provider.received).toEqual(["sandbox.create", "sandbox.renew", "sandbox.renew"]);
});

test.for([
  ["archived", 2],
  ["running", 1],
] as const)(
  "a minute after a resume that nobody waited for, another that finds it %s makes %i requests in all",
  async ([nativeState, requests]) => {
    const { client, provider } = await fake();
    const entry = provider.add("sandbox", "archived");
    const box = await client.sandboxes.get(provider.reference(entry));
    const { result } = await timed(async () => {
      await box.submitResume();
      await pause(60);
      entry.nativeState = nativeState;
      return box.resume();
    });
    expect([result.state, provider.received.length]).toEqual(["running", requests]);
  },
);

test.for(["a read", "a wait"])(
  "a resume that nobody waited for is not shared a minute later, though %s is checking on it",
  async (checker) => {
    const { client, provider } = await fake();
    const entry = provider.add("sandbox", "archived");
    const box = await client.sandboxes.get(provider.reference(entry));
    await timed(async () => {
      const first = await box.submitResume();
      await pause(60);
      entry.nativeState = "archived";
      provider.onTell = () => pause(0.1).then(() => {});
      const checking = checker === "a read" ? box.inspect() : failureOf(first.wait());
      await Promise.all([checking, pause(0.05).then(() => box.resume())]);
    });
    expect([entry.nativeState, provider.received.length]).toEqual(["running", 2]);
  },
);

test("an accepted renewal's slow reads keep to Retry-After", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  let reads = 0;
  answer(provider, (renewal) => {
    provider.onTell = async () => {
      reads += 1;
      await pause(0.6);
      throw refused("RATE_LIMIT", "Slow down.", { retryable: true, retryAfterSeconds: 120 });
    };
    renewal.apply();
    renewal.accept();
  });
  const { seconds } = await timed(() => failureOf(box.renew({ forSeconds: 500 })));
  expect(reads).toBeGreaterThan(1);
  expect(reads).toBeLessThanOrEqual(seconds / 120 + 2);
});

test("a destroy that takes over from an aborted one sends its lost request again", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  const abort = new AbortController();
  answer(provider, (destroy) => (abort.abort(), destroy.lose()));
  await failureOf(box.destroy({ signal: abort.signal }));
  expect((await timed(() => box.destroy())).result.state).toBe("deleted");
  expect(provider.live("sandbox")).toEqual([]);
});

test("a lost create or suspend is sent once where a repeat could take effect twice", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  answer(provider, lose, lose);
  const { result } = await timed(() =>
    Promise.all([failureOf(client.sandboxes.create()), failureOf(box.suspend())]),
  );
  expect(result).toMatchObject([{ code: "OUTCOME_UNKNOWN" }, { code: "OUTCOME_UNKNOWN" }]);
  expect(provider.received).toHaveLength(3);
});

test("a repeat that is refused because the first request has just arrived gives that one's result", async () => {
  const { client, provider } = await fake({}, { uniqueSubmissions: true });
  let late: Mutation | undefined;
  answer(
    provider,
    (first) => (late = first).lose(),
    (repeat) => (late?.apply(), repeat.refuse(false, "CONFLICT")),
  );
  const box = await client.sandboxes.create();
  expect([provider.live("sandbox").map(({ id }) => id), provider.received.length]).toEqual([
    [box.id],
    2,
  ]);
});

test("a repeat that meets a passing 401 is sent again, and a lasting one never proves no effect", async () => {
  const { client, provider } = await fake();
  const [first, second] = [await client.sandboxes.create(), await client.sandboxes.create()];
  answer(provider, lose, refuse("UNAUTHENTICATED"));
  expect(await first.destroy()).toMatchObject({ state: "deleted" });

  provider.onMutation = refuse("UNAUTHENTICATED");
  answer(provider, lose);
  const { result } = await timed(() => failureOf(second.destroy()));
  expect(result).toMatchObject({ code: "OUTCOME_UNKNOWN", effect: "unknown" });
});

test("a read that meets a passing 401 does not end the search for evidence", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  answer(provider, (suspend) => {
    let refusals = 2;
    provider.onTell = () =>
      refusals-- > 0 ? Promise.reject(refused("UNAUTHENTICATED", "No.")) : undefined;
    suspend.apply();
    suspend.lose();
  });
  expect((await box.suspend()).state).toBe("archived");
});

test("a create whose caller has left is not sent again", async () => {
  const { client, provider } = await fake({}, { uniqueSubmissions: true });
  const abort = new AbortController();
  answer(provider, (create) => (abort.abort(), create.lose()));
  const { reference } = await failureOf(client.sandboxes.create({}, { signal: abort.signal }));
  const recovered = await client.recover(reference);
  const { result } = await timed(() => failureOf(recovered.wait()));
  expect([result.code, provider.received]).toEqual(["OUTCOME_UNKNOWN", ["sandbox.create"]]);
});

test("a request that never reached the provider is sent again for reconcileSeconds", async () => {
  const { client, provider } = await fake({ reconcileSeconds: 20 });
  const box = await client.sandboxes.create();
  answer(provider, refuse("UNAVAILABLE", true), refuse("UNAVAILABLE", true));
  expect((await box.suspend()).state).toBe("archived");

  provider.onMutation = refuse("UNAVAILABLE", true);
  const { result, seconds } = await timed(() => failureOf(box.resume()));
  expect([result.effect, Math.floor(seconds / 10), box.state]).toEqual(["none", 2, "archived"]);
});

test("reads have one budget, also when they are made inside an operation's own search", async () => {
  const { client, provider } = await fake({ reconcileSeconds: 20 });
  const [read, moved] = [await client.sandboxes.create(), await client.sandboxes.create()];
  const usual = provider.onTell;
  const outage = () => void (provider.onTell = () => Promise.reject(unconfirmed("Reset.")));
  outage();
  const reading = await timed(() => failureOf(read.inspect()));
  expect(reading).toMatchObject({ result: { code: "UNAVAILABLE", effect: "none" }, seconds: 20 });

  provider.onTell = usual;
  answer(provider, (suspend) => (outage(), suspend.lose()));
  const moving = await timed(() => failureOf(moved.suspend()));
  expect(moving).toMatchObject({ result: { code: "OUTCOME_UNKNOWN" }, seconds: 20 });
});

test("a large read whose pieces all fail has that one budget too", async () => {
  const { client, provider } = await fake({ reconcileSeconds: 20 });
  const MiB = 1024 * 1024;
  const tries: number[] = [];
  const readPiece = async ({ offset }: { offset: number }) => {
    tries.push(offset);
    if (offset > 0) throw unconfirmed("Reset.");
    return {
      chunks: [new Uint8Array(MiB)],
      size: 64 * MiB,
      pieceBytes: MiB,
      inode: "1",
      atEnd: false,
    };
  };
  provider.guestOf = () => ({ files: { readPiece } }) as never;
  const box = await client.sandboxes.create();
  const reading = await timed(() => failureOf(box.readFile("large")));
  expect(reading).toMatchObject({ result: { code: "UNAVAILABLE", effect: "none" }, seconds: 20 });
  expect(tries.filter((offset) => offset === MiB).length).toBeLessThan(15);
});

test("a sandbox that was wrongly said to be gone runs again, and is still destroyed", async () => {
  const { client, provider } = await fake();
  const [used, destroyed] = [await client.sandboxes.create(), await client.sandboxes.create()];
  const entries = provider.live("sandbox");
  for (const entry of entries) entry.nativeState = "deleted";
  await Promise.all([used.inspect(), destroyed.inspect()]);
  expect([used.state, destroyed.state]).toEqual(["deleted", "deleted"]);

  for (const entry of entries) entry.nativeState = "running";
  await used.exec(["true"]);
  await destroyed[Symbol.asyncDispose]();
  expect([used.state, provider.live("sandbox").map(({ id }) => id)]).toEqual([
    "running",
    [used.id],
  ]);
});

test('keepAlive goes on after a wrong "not found", and ends once that has lasted', async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { client, provider } = await fake();
  const box = await client.sandboxes.create({
    lifecycle: { lifetimeSeconds: 600, keepAlive: true },
  });
  const entry = provider.entries.get(box.id)!;
  entry.nativeState = "deleted";
  await vi.advanceTimersByTimeAsync(210_000);
  expect([box.state, provider.received]).toEqual(["deleted", ["sandbox.create"]]);

  entry.nativeState = "running";
  await vi.advanceTimersByTimeAsync(200_000);
  expect([box.state, provider.received.at(-1)]).toEqual(["running", "sandbox.renew"]);

  entry.nativeState = "deleted";
  await vi.advanceTimersByTimeAsync(1_000_000);
  expect(vi.getTimerCount()).toBe(0);
});

test("a terminate that is never confirmed stays unknown, though the parent has exited", async () => {
  const { client, provider } = await fake();
  const usual = provider.guestOf;
  const bar = vi.fn(async () => false);
  provider.guestOf = (box) => ({ ...usual(box), claims: { ...usual(box).claims, bar } }) as never;
  const box = await client.sandboxes.create();
  const job = await box.processes.start({ command: ["parent"] });
  provider.onMutation = (terminate) => {
    terminate.apply().nativeState = "exited";
    terminate.lose();
  };
  const { result } = await timed(() => failureOf(job.terminate()));
  expect([result.code, bar.mock.calls.length > 0]).toEqual(["OUTCOME_UNKNOWN", true]);
});

test("a terminate whose reply is lost is sent again after a brief pause of its sandbox", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  const job = await box.processes.start({ command: ["parent"] });
  const entry = provider.entries.get(box.id)!;
  const pauseBriefly = async () => {
    entry.nativeState = "paused";
    await box.inspect();
    void pause(2).then(() => (entry.nativeState = "running"));
  };
  answer(provider, (terminate) => {
    terminate.apply().nativeState = "exited";
    void pauseBriefly().then(() => terminate.lose());
  });
  const { seconds } = await timed(() => job.terminate());
  expect([job.state, seconds >= 2]).toEqual(["exited", true]);
});
