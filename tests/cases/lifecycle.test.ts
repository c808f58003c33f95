// Leaks, races and hangs in the life of a sandbox.
import { OutcomeUnknownError, type SandboxHandle, WaitAbortedError } from "beachside";
import { describe, expect, it } from "vitest";
import {
  account,
  answeringAtOnce,
  type Cloud,
  cloud,
  failure,
  idsOf,
  many,
  PROVIDERS,
  until,
} from "../fleets/support.js";
import { CLOUDS, showsProgress } from "../support/providers.js";

const BOAT_BUSY = { kind: "refuse", status: 409, action: "destroy", times: Infinity } as const;

describe.concurrent.each(CLOUDS)("a sandbox on %s", (name) => {
  /** Aborts a create that the provider has received, and will act on only later. */
  async function abortedCreate(rig: Cloud, onAbort?: "destroy") {
    const abort = new AbortController();
    const when = () => {
      abort.abort();
      return true;
    };
    rig.sim.inject({ kind: "delay", ms: 200, action: "create", when });
    const error = await failure(rig.client.sandboxes.create({}, { signal: abort.signal, onAbort }));
    expect(error).toBeInstanceOf(WaitAbortedError);
    return error;
  }

  it("is found by the reference of a create that was aborted before it appeared", async () => {
    await using rig = await cloud(name);
    const { reference, effect } = await abortedCreate(rig);
    const recovered = await (await rig.connect()).recover(reference!);
    const box = (await (await recovered.continue()).wait()) as SandboxHandle;
    expect([effect, box.state]).toEqual(["unknown", "running"]);
    expect(await rig.held()).toEqual([box.id]);
    expect(rig.sent("create")).toHaveLength(1);
  });

  it('is removed when it appears after an abort with onAbort: "destroy"', async () => {
    await using rig = await cloud(name);
    await abortedCreate(rig, "destroy");
    await rig.client.close();
    expect([rig.sent("create").length, rig.applied("create").length]).toEqual([1, 1]);
    expect(await rig.held()).toEqual([]);
  });

  it("is resumed by one request when two callers race", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    await box.suspend();
    const results = await Promise.all([box.resume(), box.resume()]);
    expect(results.map(({ state }) => state)).toEqual(["running", "running"]);
    expect(rig.sent("resume")).toHaveLength(1);
  });

  it("whose deletion is never answered ends its destroy with a reference", async () => {
    await using rig = await cloud(name);
    const { reference } = await rig.client.sandboxes.create();
    const hasty = await rig.connect({ requestSeconds: 2, reconcileSeconds: 0.2 });
    const box = await hasty.sandboxes.get(reference);
    rig.sim.inject({ kind: "hang", action: "destroy", times: Infinity });
    const error = await failure(box.destroy());
    expect(error).toBeInstanceOf(OutcomeUnknownError);
    expect(error).toMatchObject({ effect: "unknown", reference: { operation: "destroy" } });
  });

  it("is destroyed although the request is dropped before it arrives", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    rig.sim.inject({ kind: "drop-before", action: "destroy", times: 3 });
    expect(await box.destroy()).toMatchObject({ state: "deleted" });
    expect([await rig.held(), rig.applied("destroy").length]).toEqual([[], 1]);
    expect(rig.sent("destroy").length).toBeGreaterThan(3);
  });

  it("runs a command after another client has undone a suspend that nobody waits for", async () => {
    await using rig = await cloud(name, answeringAtOnce(name));
    const box = await rig.client.sandboxes.create();
    await box.submitSuspend();
    const theirs = await (await rig.connect()).sandboxes.get(box.reference);
    await theirs.waitFor(["paused", "archived"]);
    await theirs.resume();
    const failures: unknown[] = [];
    rig.client.on("transition", ({ to, error }) => to === "failed" && failures.push(error));
    expect((await box.exec(["echo", "up"])).stdoutText()).toBe("up\n");
    // Waiting out the provider's lag, which takes half a minute, ends in the suspend's failure.
    expect(failures).toEqual([]);
  });
});

describe.concurrent.each(CLOUDS.filter(showsProgress))("an unready sandbox on %s", (name) => {
  it("is destroyed although the provider refuses that while it starts", async () => {
    await using rig = await cloud(name, answeringAtOnce(name));
    const release = rig.sim.outside.hold();
    const starter = await rig.connect();
    await starter.sandboxes.submitCreate();
    await starter.close();
    await until(async () => (await rig.client.sandboxes.list()).items.length > 0);
    const [starting] = (await rig.client.sandboxes.list()).items;
    const box = await rig.client.sandboxes.get(starting!.reference);
    // Boat deletes in any state, so its refusal has to be injected.
    const relent = name === "boat" ? rig.sim.inject(BOAT_BUSY) : undefined;

    const destroyed = box.destroy();
    await until(() => rig.sent("destroy").length >= 2);
    expect(rig.applied("destroy")).toEqual([]);
    relent?.();
    release();
    expect(await destroyed).toMatchObject({ state: "deleted" });
    expect([await rig.held(), rig.applied("destroy").length]).toEqual([[], 1]);
  });

  it("that never comes up ends its create with a reference, given no signal", async () => {
    await using rig = await cloud(name, answeringAtOnce(name));
    const hasty = await rig.connect({ waitSeconds: 1 });
    const release = rig.sim.outside.hold();
    const error = await failure(hasty.sandboxes.create());
    expect(error).toBeInstanceOf(OutcomeUnknownError);
    expect([error.outcome?.sandbox?.id]).toEqual(await rig.held());

    release();
    const recovered = await (await rig.client.recover(error.reference!)).continue();
    expect(await recovered.wait()).toMatchObject({ state: "running" });
  });
});

// Boat brings a failed sandbox back instead, which its own tests show.
it.each(["daytona", "boxd"] as const)(
  "a failed sandbox on %s is refused a resume, by the name of its state",
  async (name) => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    await rig.sim.outside.fail(box.id);
    rig.sim.clearRecords();
    expect(await failure(box.resume())).toMatchObject({
      effect: "none",
      message: expect.stringContaining("it is failed"),
    });
    expect(rig.sim.requests.map(({ action }) => action)).toEqual(["read"]);
  },
);

describe.concurrent("a sandbox whose set-up fails after it was allocated", () => {
  async function expectNoLeak(rig: Cloud) {
    rig.sim.inject({ kind: "refuse", status: 403, action: "renew", times: Infinity });
    const lifecycle = { lifetimeSeconds: 900 };
    const { effect, outcome } = await failure(rig.client.sandboxes.create({ lifecycle }));
    expect([effect, outcome?.sandbox?.id]).toEqual(["partial", ...(await rig.held())]);
    await (await (await rig.connect()).sandboxes.get(outcome!.sandbox!)).destroy();
    expect(await rig.held()).toEqual([]);
  }

  it("is named by the error when boxd refuses its expiry", async () => {
    await using rig = await cloud("boxd", { createSetsExpiry: false });
    await expectNoLeak(rig);
  });

  it("is named by the error when Daytona refuses a warm sandbox its lifetime", async () => {
    await using rig = await cloud("daytona", { warmPoolsStatus: 200 });
    await fetch(`${rig.sim.url}/warm-pools`, {
      method: "POST",
      headers: { authorization: `Bearer ${rig.sim.apiKey}`, "content-type": "application/json" },
      body: JSON.stringify({ snapshot: "daytona-small", pool: 1 }),
    });
    await rig.sim.clock.advance(1);
    await expectNoLeak(rig);
  });
});

describe.concurrent.each(PROVIDERS)("ten requests for one user's sandbox on %s", (name) => {
  it("all get the same running one, whether it was absent or suspended", async () => {
    await using rig = await account(name);
    const [left, right] = [rig.client, await rig.connect()];
    const ask = () => many(10, (n) => (n % 2 ? left : right).sandboxes.getOrCreate("user-1"));
    const made = await ask();
    await made[0]!.suspend();
    const boxes = [...made, ...(await ask())];
    expect([...new Set(idsOf(boxes))]).toEqual(await rig.held());
    expect(await rig.held()).toHaveLength(1);
    expect(new Set(boxes.map(({ state }) => state))).toEqual(new Set(["running"]));
  });
});

describe.concurrent.each(CLOUDS)("ten requests for one user's sandbox on %s", (name) => {
  const changes = [...(showsProgress(name) ? ["starting"] : []), "stopping", "resuming"];
  it.each(changes)("wait for it while it is %s", async (doing) => {
    await using rig = await cloud(name, answeringAtOnce(name));
    const other = await rig.connect();
    const first = doing === "starting" ? undefined : await other.sandboxes.getOrCreate("user-1");
    if (first && doing === "resuming") await rig.sim.outside.stop(first.id);
    const release = rig.sim.outside.hold();
    const effects = rig.sim.effects.length;
    const change =
      doing === "stopping" ? first?.submitSuspend() : other.sandboxes.getOrCreate("user-1");
    await until(() => rig.sim.effects.length > effects);

    rig.sim.clearRecords();
    const asked = many(10, () => rig.client.sandboxes.getOrCreate("user-1"));
    await Promise.race([asked, until(() => rig.sim.requests.length >= 20)]);
    release();
    const [boxes] = await Promise.all([asked, change]);
    const [id, ...others] = await rig.held();
    expect([others, rig.phaseOf(id!)]).toEqual([[], "running"]);
    expect(boxes.map((box) => [box.id, box.state])).toEqual(Array(10).fill([id, "running"]));
  });
});
