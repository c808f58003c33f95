import { expect, test } from "vitest";
import { connected, failure, refusal, sh, until } from "./support.js";

const STOP = "POST /sandboxes/:id/stop";
const DELETION = "GET /deletion-operations/:id";

test("a suspension keeps the home and the env, but not /tmp", async () => {
  const { client } = await connected();
  const box = await client.sandboxes.create({ env: { KEPT: "env" } });
  await box.exec(sh("echo home >file; touch /tmp/file"));
  expect(await box.suspend()).toEqual({ state: "archived", preserve: "filesystem" });
  expect(await box.resume()).toEqual({ state: "running", execution: "fresh" });
  const output = await box.exec(sh('cat file; echo "$KEPT"; test ! -e /tmp/file'));
  expect(output.stdoutText()).toBe("home\nenv\n");
});

test("a stop whose save fails rejects at once, leaves it usable, and a resume cancels it", async () => {
  const { sim, client, bodies } = await connected({ savesFail: true });
  const box = await client.sandboxes.create({ lifecycle: { lifetimeSeconds: 5000 } });
  await box.writeTextFile("work", "unsaved");
  const error = await failure(box.suspend());
  expect(error).toMatchObject({ code: "UNAVAILABLE", effect: "partial" });
  expect(error.message).toMatch(/could not be saved.*resume|resume.*could not be saved/s);
  expect(await box.inspect()).toMatchObject({ state: "running", nativeState: "stop-failing" });
  expect(await box.readTextFile("work")).toBe("unsaved");

  await box.resume();
  sim.configure({ savesFail: false });
  await sim.clock.advance(120);
  expect(await box.inspect()).toMatchObject({ state: "running", nativeState: "idle" });
  expect(bodies(STOP)).toEqual([{}]);
});

test.for([
  ["restarted while it has its machine", 0, ["recover"]],
  ["resumed once it has none", 4 * 86_400, ["recover", "resume"]],
] as const)("a failed sandbox is %s", async ([, seconds, routes]) => {
  const { sim, client } = await connected();
  const box = await client.sandboxes.create();
  await box.writeTextFile("work", "kept");
  await sim.outside.fail(box.id);
  await sim.clock.advance(seconds);
  expect(await box.resume()).toEqual({ state: "running", execution: "fresh" });
  expect(await box.readTextFile("work")).toBe("kept");
  const asked = sim.requests.filter(({ action }) => action === "resume");
  expect(asked.map(({ operation }) => operation.split("/").at(-1))).toEqual(routes);
  await sim.clock.advance(1000);
  expect(sim.resources().sandboxes).toMatchObject([{ phase: "stopped" }]);
});

test("a suspend that finds the sandbox stopped a moment earlier succeeds", async () => {
  const { sim, client, connect, sent } = await connected();
  const { id } = await client.sandboxes.create();
  const box = await (
    await connect({}, { onReference: () => sim.outside.stop(id) })
  ).sandboxes.get(id);
  expect((await box.suspend()).state).toBe("archived");
  expect(sent(STOP)).toMatchObject([{ status: 400 }]);
});

test("a key that may not read deletions can still destroy", async () => {
  const { client, sent } = await connected({ readsDeletions: false });
  const box = await client.sandboxes.create();
  expect((await box.destroy()).state).toBe("deleted");
  expect(sent(DELETION)).toMatchObject([{ status: 403 }]);
});

test("a sandbox whose disk Boat would discard is never stopped or saved", async () => {
  const { sim, client } = await connected({ snapshotsOff: true });
  const box = await client.sandboxes.create();
  await refusal(box.suspend(), "UNSUPPORTED", /discards its disk/);
  await refusal(box.snapshot(), "UNSUPPORTED", /snapshots are off/);
  expect([box.state, sim.effects.length]).toEqual(["running", 1]);
});

test("zero data retention bars suspending, even when it is turned on after connecting", async () => {
  const { sim, client, connect, sent } = await connected();
  const box = await client.sandboxes.create();
  sim.configure({ zeroDataRetention: true });
  await refusal(box.suspend(), "UNSUPPORTED", /would delete it/);

  const later = await connect();
  expect(await later.capabilities()).toMatchObject({ suspension: [], expiry: "deleted" });
  const same = await later.sandboxes.get(box.reference);
  await refusal(same.suspend(), "UNSUPPORTED", /suspending/);
  await refusal(same.snapshot(), "UNSUPPORTED", /taking snapshots/);
  expect([sent(STOP), sim.effects.length]).toEqual([[], 1]);
});

test("a disk that Boat has purged cannot be resumed or saved", async () => {
  const { sim, client } = await connected();
  const box = await client.sandboxes.create();
  await box.suspend();
  await sim.clock.advance(15 * 86_400);
  await refusal(box.resume(), "UNAVAILABLE", /purged its stopped disk/);
  await refusal(box.snapshot(), "UNAVAILABLE", /purged its stopped disk/);
  expect([box.state, sim.effects.length]).toEqual(["archived", 2]);
});

test("expiry archives, and a resume gets the sandbox's lifetime, not the last renewal's", async () => {
  const { sim, client, raw } = await connected();
  const box = await client.sandboxes.create({ lifecycle: { lifetimeSeconds: 5000 } });
  const { expiresAt } = await box.renew({ forSeconds: 600 });
  expect(expiresAt).toBe((await raw(`GET /sandboxes/${box.id}`)).sandbox.archiveAfter);
  await sim.clock.advance(601);
  expect((await box.inspect()).state).toBe("archived");
  await box.resume();
  expect((await raw(`GET /sandboxes/${box.id}`)).sandbox.ttlSeconds).toBe(5000);
});

test.for([59, 2_592_001])("a renewal for %i seconds is never sent", async (forSeconds) => {
  const { client, sent } = await connected();
  const box = await client.sandboxes.create();
  await refusal(box.renew({ forSeconds }), "INVALID_ARGUMENT", /60 seconds to 30 days/);
  expect(sent("PATCH /sandboxes/:id")).toEqual([]);
});

test("two clients that resume at once both succeed, with one resume", async () => {
  const { sim, client, connect, raw, sent } = await connected();
  const box = await client.sandboxes.create();
  await box.suspend();
  const release = sim.outside.hold();
  // The rival gets in between this client's read and its request.
  const onReference = async () => {
    await raw(`POST /sandboxes/${box.id}/resume`);
  };
  const same = await (await connect({}, { onReference })).sandboxes.get(box.reference);
  const resuming = same.resume();
  await until(() => expect(sent("POST /sandboxes/:id/resume")[1]?.status).toBe(409));
  release();
  expect((await resuming).state).toBe("running");
  expect(sim.effects.filter(({ action }) => action === "resume")).toHaveLength(1);
});

test.for(["waiting_for_uploads", "kept_for_newer_snapshots"] as const)(
  "destroy waits for the machine to go, and not for the purge that is %s",
  async (deletionRestsAt) => {
    const { sim, client, sent } = await connected({ deletionRestsAt });
    const box = await client.sandboxes.create();
    const release = sim.outside.hold();
    const destroying = box.destroy();
    await until(() => expect(sent(DELETION).length).toBeGreaterThan(1));
    expect([box.state, sim.resources().sandboxes.length]).toEqual(["deleting", 1]);
    release();
    await destroying;
    expect(sim.resources().sandboxes).toEqual([]);
    expect(JSON.parse(sent(DELETION).at(-1)!.reply!.body!).operation.status).toBe("blocked");
  },
);

test("a deletion that Boat is retrying is not reported as done", async () => {
  const { client, connect } = await connected({ deletionRestsAt: "retrying" });
  const { reference } = await client.sandboxes.create();
  const box = await (await connect({}, { waitSeconds: 0.3 })).sandboxes.get(reference);
  expect((await failure(box.destroy())).code).toBe("OUTCOME_UNKNOWN");
});

test.for(["drop-after", "cut", "garble"] as const)(
  "every mutation that meets %s is settled by reading",
  async (kind) => {
    const { sim, client } = await connected();
    const all = [
      "create",
      "renew",
      "suspend",
      "capture",
      "resume",
      "snapshot.delete",
      "destroy",
    ] as const;
    for (const action of all) sim.inject({ kind, action });
    const box = await client.sandboxes.create();
    await box.renew({ forSeconds: 3000 });
    await box.suspend();
    const { snapshot } = await box.snapshot();
    await box.resume();
    await snapshot.delete();
    await box.destroy();
    const mutations = sim.requests.filter(({ operation }) => !operation.startsWith("GET"));
    expect(mutations.map(({ action, fault }) => [action, fault])).toEqual(
      all.map((one) => [one, kind]),
    );
    expect(sim.effects.map(({ action }) => action)).toEqual(all);
  },
);

test("replies with members or states from a later API do no harm", async () => {
  const { sim, client } = await connected();
  sim.inject({ kind: "garble", as: "unknown-fields", action: "create" });
  const box = await client.sandboxes.create();
  sim.inject({ kind: "garble", as: "unknown-state", action: "read" });
  expect((await box.inspect()).state).toBe("outcome-unknown");
  const info = await box.inspect();
  expect(info.state).toBe("running");
  expect(JSON.stringify(info)).not.toContain("desktop-secret");
});
