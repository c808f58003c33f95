import type { BeachsideClient, SandboxHandle } from "beachside";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { CLOUDS, showsProgress } from "../support/providers.js";
import {
  account,
  answeringAtOnce,
  cloud,
  failure,
  idsOf,
  listed,
  many,
  PROVIDERS,
  until,
} from "./support.js";

const labels = { run: "42" };

/** Makes sandboxes with `labels`, and waits until the provider's list has caught up. */
async function fleet(client: BeachsideClient, count: number) {
  const before = (await listed(client, labels)).length;
  const boxes = await many(count, () => client.sandboxes.create({ labels }));
  await until(async () => (await listed(client, labels)).length === before + count);
  return boxes;
}

/** Lets a test move the client's timers on. They also keep running with real time. */
function useVirtualTimers() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

describe.concurrent.each(CLOUDS.filter(showsProgress))(
  "getOrCreate of an unready sandbox on %s",
  (name) => {
    it("names a failed sandbox, and makes a new one once that is destroyed", async () => {
      await using rig = await cloud(name);
      const { sandboxes } = rig.client;
      const { id } = await sandboxes.getOrCreate("user-1");
      await rig.sim.outside.fail(id);
      const { code, outcome } = await failure(sandboxes.getOrCreate("user-1"));
      expect([code, outcome?.sandbox?.id]).toEqual(["UNAVAILABLE", id]);
      await (await sandboxes.get(outcome!.sandbox!)).destroy();
      const next = await sandboxes.getOrCreate("user-1");
      expect([next.id === id, await rig.held()]).toEqual([false, [next.id]]);
    });

    it("makes a new sandbox in place of one that is being deleted", async () => {
      await using rig = await cloud(name, answeringAtOnce(name));
      const old = await (await rig.connect()).sandboxes.getOrCreate("user-1");
      const release = rig.sim.outside.hold();
      await old.submitDestroy();
      // boxd shows a machine as running until it is gone, so there is nothing to wait for.
      if (name === "boxd") {
        release();
        await old.waitFor("deleted");
      }
      rig.sim.clearRecords();
      const asked = rig.client.sandboxes.getOrCreate("user-1");
      await Promise.race([asked, until(() => rig.sim.requests.length >= 4)]);
      release();
      const box = await asked;
      expect([box.id === old.id, box.state]).toEqual([false, "running"]);
    });

    it("makes a new sandbox when the one it waits for is removed", async () => {
      await using rig = await cloud(name, answeringAtOnce(name));
      const release = rig.sim.outside.hold();
      const asked = rig.client.sandboxes.getOrCreate("user-1");
      await until(() => rig.sent("create").some(({ open }) => !open));
      const [first] = await rig.held();
      const joiner = await rig.connect();
      const states: string[] = [];
      joiner.on("transition", ({ kind, to }) => kind === "sandbox" && states.push(to));
      const joined = joiner.sandboxes.getOrCreate("user-1");
      await until(() => states.includes("creating"));
      const ownersEnd = failure(asked);
      await rig.sim.outside.remove(first!);
      await ownersEnd;
      release();
      expect([(await joined).id]).toEqual(await rig.held());
    });
  },
);

describe.concurrent.each(CLOUDS)("getOrCreate on %s", (name) => {
  it("outlasts a provider that keeps refusing the resume as a conflict", async () => {
    await using rig = await cloud(name);
    const { id } = await rig.client.sandboxes.getOrCreate("user-1");
    await rig.sim.outside.stop(id);
    rig.sim.inject({ kind: "refuse", status: 409, action: "resume", times: 9 });
    expect(await rig.client.sandboxes.getOrCreate("user-1")).toMatchObject({
      id,
      state: "running",
    });
  });

  it("keeps keys apart from each other and from idempotency keys, and ignores later input", async () => {
    await using rig = await cloud(name);
    const { sandboxes } = rig.client;
    const box = await sandboxes.getOrCreate("a", { labels });
    await sandboxes.getOrCreate("b");
    await sandboxes.create({}, { idempotencyKey: "a" });
    const again = await sandboxes.getOrCreate("a", { labels: { other: "input" } });
    expect([again.id, (await again.inspect()).labels]).toEqual([box.id, labels]);
    expect(await rig.held()).toHaveLength(3);
    expect((await failure(sandboxes.getOrCreate(""))).code).toBe("INVALID_ARGUMENT");
  });
});

describe.concurrent.each(PROVIDERS)("labels on %s", (name) => {
  it("narrow a list, page by page, and reap", async () => {
    await using rig = await account(name);
    const { sandboxes } = rig.client;
    const bystander = await sandboxes.create({ labels: { run: "421" } });
    const both = { ...labels, task: "a" };
    const special = await sandboxes.create({ labels: both });
    await until(async () => (await listed(rig.client)).length === 2);
    const ids = idsOf([special, ...(await fleet(rig.client, 2))]);

    const first = await sandboxes.list({ labels, limit: 2 });
    const second = await sandboxes.list({ labels, limit: 2, cursor: first.nextCursor });
    expect([idsOf([...first.items, ...second.items]), second.nextCursor]).toEqual([ids, undefined]);
    expect(await listed(rig.client, both)).toEqual([special.id]);

    const rehearsed = await sandboxes.reap({ labels, dryRun: true });
    expect(idsOf(rehearsed.filter(({ status }) => status === "would-destroy"))).toEqual(ids);
    expect(await sandboxes.reap({ labels, olderThanSeconds: 3600 })).toEqual([]);
    expect(await rig.held()).toHaveLength(4);

    const results = await sandboxes.reap({ labels, olderThanSeconds: 0.001 });
    expect(idsOf(results.filter(({ status }) => status === "destroyed"))).toEqual(ids);
    expect(await rig.held()).toEqual([bystander.id]);
  });
});

describe.concurrent.each(CLOUDS)("reap on %s", (name) => {
  it("needs a label, and sends nothing without one", async () => {
    await using rig = await cloud(name);
    rig.sim.clearRecords();
    for (const input of [
      undefined,
      {},
      { labels: {} },
      { labels: { run: undefined } },
      { labels, dryrun: true },
    ])
      expect((await failure(rig.client.sandboxes.reap(input as never))).code).toBe(
        "INVALID_ARGUMENT",
      );
    expect(rig.sim.requests.filter(({ action }) => action !== "read")).toEqual([]);
  });

  it("leaves a sandbox that has the labels but is not Beachside's", async () => {
    await using rig = await cloud(name);
    // An adapter's own create stores just the labels it is given, as another tool would.
    const { adapter, credentials, config } = rig.setup;
    const call = { signal: new AbortController().signal, requestSeconds: 60, reconcileSeconds: 30 };
    const settings = {
      credentials: adapter.credentials.parse(credentials),
      config: adapter.config.parse(config),
    };
    const session = await adapter.connect(settings, call);
    const request = {
      ...session.defaults,
      submission: "0".repeat(24),
      keyed: false,
      labels,
      env: {},
      mounts: [],
    };
    const stranger = await session.sandboxes.create(request, call);
    await session.close?.();
    const own = await rig.client.sandboxes.create({ labels });
    await rig.sim.clock.advance(1);

    expect(idsOf(await rig.client.sandboxes.reap({ labels }))).toEqual([own.id]);
    expect(rig.sim.resources().sandboxes).toMatchObject([{ id: stranger.id, labels }]);
  });

  it("reports a failure, and destroys the rest", async () => {
    await using rig = await cloud(name);
    await fleet(rig.client, 3);
    rig.sim.inject({ kind: "refuse", status: 403, action: "destroy" });
    const results = await (await rig.connect()).sandboxes.reap({ labels });
    const failed = results.filter(({ status }) => status !== "destroyed");
    expect(failed).toMatchObject([{ status: "failed", error: { code: "FORBIDDEN" } }]);
    expect([results.length, await rig.held()]).toEqual([3, idsOf(failed)]);
  });
});

describe.concurrent.each(CLOUDS)("limits on %s", (name) => {
  it("keep further creates waiting until earlier ones end, however they end", async () => {
    await using rig = await cloud(name, answeringAtOnce(name));
    const { sandboxes } = await rig.connect({ limits: { concurrentCreates: 2 } });
    const release = rig.sim.outside.hold();
    rig.sim.inject({ kind: "refuse", status: 403, action: "create", times: 2 });
    await many(2, () => failure(sandboxes.create()));
    rig.sim.clearRecords();
    const creates = many(5, () => sandboxes.create());
    await until(() => rig.sent("create").length >= 2);
    const abort = new AbortController();
    const abandoned = failure(sandboxes.create({}, { signal: abort.signal }));
    // Time enough for a create that is not held back to arrive.
    for (let trip = 0; trip < 8; trip += 1) await sandboxes.list();
    abort.abort();
    expect(await abandoned).toMatchObject({ code: "WAIT_ABORTED", effect: "none" });
    expect(rig.sent("create")).toHaveLength(2);
    release();
    expect(idsOf(await creates)).toEqual(await rig.held());
  });

  it("are waited out with retryRefusals, by reads as well", async () => {
    await using rig = await cloud(name);
    const patient = await rig.connect({ retryRefusals: true });
    const tooMany = { kind: "refuse", status: 429, retryAfterSeconds: 0 } as const;
    rig.sim.inject({ ...tooMany, action: "create", times: 3 });
    expect((await failure(rig.client.sandboxes.create())).code).toBe("RATE_LIMIT");
    const box = await patient.sandboxes.create();
    expect([rig.sent("create").length, await rig.held()]).toEqual([4, [box.id]]);
    rig.sim.inject({ ...tooMany, action: "list", times: 11 });
    const hasty = await rig.connect({ reconcileSeconds: 0 });
    expect((await failure(hasty.sandboxes.list())).code).toBe("RATE_LIMIT");
    await patient.sandboxes.list();
  });

  it("do not make retryRefusals resend a create that may have had an effect", async () => {
    await using rig = await cloud(name);
    // With time to reconcile, it would be sent again wherever the provider refuses duplicates.
    const patient = await rig.connect({ retryRefusals: true, reconcileSeconds: 0 });
    rig.sim.inject({ kind: "refuse", status: 500, action: "create" });
    expect((await failure(patient.sandboxes.create())).code).toBe("OUTCOME_UNKNOWN");
    expect(rig.sent("create")).toHaveLength(1);
  });
});

// The lowest limits that the providers publish. boxd publishes none.
it.concurrent.each([
  ["boat", 600, 30],
  ["daytona", 10_000, 210],
] as const)("polling on %s stays under %i requests a minute", async (name, perMinute, count) => {
  await using rig = await cloud(name);
  const boxes = await fleet(rig.client, count);
  rig.sim.clearRecords();
  const startedAt = performance.now();
  const signal = AbortSignal.timeout(4000);
  await Promise.all(boxes.map((box) => failure(box.waitFor("paused", { signal }))));
  // A slow machine only raises the allowance. Five seconds' worth may come at once.
  const seconds = (performance.now() - startedAt) / 1000 + 5;
  expect(rig.sim.requests.length).toBeLessThan((perMinute / 60) * seconds);
  // 210 is more than one page.
  expect(await listed(rig.client, labels)).toEqual(idsOf(boxes));
});

it("any number of calls share one signal without a warning", async () => {
  await using rig = await cloud("daytona");
  const warn = vi.spyOn(process, "emitWarning");
  onTestFinished(() => warn.mockRestore());
  const { signal } = new AbortController();
  await many(20, () => rig.client.sandboxes.create({}, { signal }));
  expect(warn).not.toHaveBeenCalled();
});

it("createsPerMinute starts no more than that in any minute", async () => {
  useVirtualTimers();
  await using rig = await cloud("daytona");
  const { sandboxes } = await rig.connect({ limits: { createsPerMinute: 2 } });
  const startedAt = Date.now();
  const made: SandboxHandle[] = [];
  const creates = many(5, async () => made.push(await sandboxes.create()));
  for (const expected of [2, 4, 5]) {
    await until(() => made.length >= expected);
    await sandboxes.list();
    const minutesBegun = Math.ceil((Date.now() - startedAt) / 60_000);
    expect(rig.sent("create").length).toBeLessThanOrEqual(2 * minutesBegun);
    vi.advanceTimersByTime(60_000);
  }
  await creates;
});

describe.each(CLOUDS)("a client on %s", (name) => {
  it("sends nothing while idle, whatever it has done and whoever listens", async () => {
    useVirtualTimers();
    await using rig = await cloud(name);
    const [used, suspended] = await fleet(rig.client, 2);
    await used!.exec(["true"]);
    await suspended!.suspend();
    used!.subscribe(() => {});
    await failure(used!.waitFor("paused", { signal: AbortSignal.timeout(50) }));
    await used!.inspect();
    rig.sim.clearRecords();
    await vi.advanceTimersByTimeAsync(600_000);
    await used!.inspect();
    expect(rig.sim.requests).toHaveLength(1);
  });
});

describe.each(PROVIDERS)("keepAlive on %s", (name) => {
  const lifecycle = { lifetimeSeconds: 600, keepAlive: true };

  /** Moves the client's timers on until another client sees the deadline move. */
  async function renewal(watcher: SandboxHandle) {
    const { expiresAt } = await watcher.inspect();
    await until(async () => {
      vi.advanceTimersByTime(20_000);
      return (await watcher.inspect()).expiresAt! > expiresAt!;
    });
  }

  it("renews again and again, also where a suspended sandbox would be deleted", async () => {
    useVirtualTimers();
    await using rig = await account(name);
    const box = await rig.client.sandboxes.create({ lifecycle });
    const watcher = await (await rig.connect()).sandboxes.get(box.reference);
    await renewal(watcher);
    await renewal(watcher);
    const { state } = await box.suspend();
    if ((await rig.client.capabilities()).expiry === "deleted") await renewal(watcher);
    expect((await watcher.inspect()).state).toBe(state);
  });
});

it("keepAlive outlasts failed renewals, and ends with the sandbox and with the client", async () => {
  useVirtualTimers();
  await using rig = await cloud("daytona");
  const owner = await rig.connect();
  const create = () =>
    owner.sandboxes.create({ lifecycle: { lifetimeSeconds: 600, keepAlive: true } });
  const requestsInAnHour = async () => {
    rig.sim.clearRecords();
    await vi.advanceTimersByTimeAsync(3_600_000);
    await rig.client.sandboxes.list();
    return rig.sim.requests.length - 1;
  };
  const box = await create();
  rig.sim.inject({ kind: "refuse", status: 500, action: "renew", times: 3 });
  await until(async () => {
    vi.advanceTimersByTime(10_000);
    await rig.client.sandboxes.list();
    return rig.applied("renew").length > 0;
  });
  await box.destroy();
  expect(await requestsInAnHour()).toBe(0);
  await create();
  await owner.close();
  expect(await requestsInAnHour()).toBe(0);
});
