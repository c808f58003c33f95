import { describe, expect, it } from "vitest";
import { connected, refused, sh, until } from "./support.js";

describe("sleeping", () => {
  it("pauses with its processes, and nothing but resume wakes it", async () => {
    const { sim, client, connect } = await connected();
    const box = await client.sandboxes.create();
    const waiter = await box.processes.start(sh("until [ -e go ]; do sleep 0.05; done; exit 4"));
    expect(await box.suspend()).toEqual({ state: "paused", preserve: "filesystem+memory" });

    const same = await (await connect()).sandboxes.get(box.reference);
    expect(await same.inspect()).toMatchObject({ state: "paused", nativeState: "suspended" });
    await refused(same.exec(["true"]), "UNAVAILABLE", /resume/);
    await refused(same.readDirectory("."), "UNAVAILABLE", /resume/);
    await refused(same.preview(3000), "UNAVAILABLE", /resume/);
    expect(sim.resources().sandboxes).toMatchObject([{ phase: "paused" }]);

    expect(await box.resume()).toEqual({ state: "running", execution: "resumed" });
    await box.writeTextFile("go", "");
    expect((await waiter.wait()).exitCode).toBe(4);
  });

  it("reads a machine that fell asleep by itself as paused, and resumes it", async () => {
    const { sim, sdk, client } = await connected();
    const { id } = await sdk.machines.create({ org: "my-org" });
    await sim.clock.advance(31);
    const box = await client.sandboxes.get((await client.sandboxes.list()).items[0]!.reference);
    expect(await box.inspect()).toMatchObject({ id, state: "paused", nativeState: "standby" });
    expect(await box.resume()).toEqual({ state: "running", execution: "resumed" });
  });

  it("wakes a hibernated machine", async () => {
    const { sdk, client, sent } = await connected();
    const box = await client.sandboxes.create();
    await sdk.machines.hibernate(box.id);
    expect(await box.inspect()).toMatchObject({ state: "paused", nativeState: "hibernated" });
    expect(await box.resume()).toEqual({ state: "running", execution: "resumed" });
    expect([sent("WakeVm").length, sent("ResumeVm").length]).toEqual([1, 0]);
  });

  it("runs nothing in a machine that was stopped from outside, and starts it again", async () => {
    const { sim, client } = await connected();
    const box = await client.sandboxes.create();
    await sim.outside.stop(box.id);
    await refused(box.exec(["touch", "ran"]), "UNAVAILABLE", /archived/);
    expect([box.state, sim.resources().sandboxes[0]?.phase]).toEqual(["archived", "stopped"]);
    expect((await box.resume()).execution).toBe("fresh");
    expect(await box.fileExists("ran")).toBe(false);
  });

  it("learns of a pause from outside where a command does not wake the machine", async () => {
    const { sdk, client } = await connected({ execWakes: false });
    const box = await client.sandboxes.create();
    await sdk.machines.pause(box.id);
    await refused(box.exec(["true"]), "UNAVAILABLE", /paused/);
  });

  it("names the state when asked to resume a failed machine", async () => {
    const { sim, client } = await connected();
    const box = await client.sandboxes.create();
    await sim.outside.fail(box.id);
    await refused(box.resume(), "CONFLICT", /failed/);
  });
});

describe("destroying", () => {
  it("waits out a refusal while the machine starts", async () => {
    const { sim, sdk, client, sent } = await connected();
    const box = await client.sandboxes.create();
    await sim.outside.stop(box.id);
    const release = sim.outside.hold();
    await sdk.machines.start(box.id);
    const destroying = box.destroy();
    await until(() => expect(sent("DestroyVm")[0]?.status).toBe(9));
    release();
    await destroying;
    expect(sim.resources().sandboxes).toEqual([]);
  });

  it("is confirmed where a destroyed machine can still be read", async () => {
    const { client } = await connected({ showsDestroyed: true });
    const box = await client.sandboxes.create();
    await box.destroy();
    await refused(client.sandboxes.get(box.reference), "NOT_FOUND", /does not exist/);
  });
});

describe("scope", () => {
  it("lists the org's machines, whoever made them, and opens no other", async () => {
    const { sim, sdk, client } = await connected();
    const box = await client.sandboxes.create({ labels: { a: "b=c" } });
    const stranger = await sim.outside.create();
    const foreign = await sdk.machines.create({ org: "other-org" });
    const personal = await sdk.machines.create();
    const listed = async (labels = {}) =>
      (await client.sandboxes.list({ labels })).items.map(({ id }) => id).sort();
    expect(await listed()).toEqual([box.id, stranger].sort());
    expect([await listed({ a: "b=c" }), await listed({ "a=b": "c" })]).toEqual([[box.id], []]);
    for (const id of [foreign.id, personal.id, (await sdk.machines.get(box.id)).name])
      await refused(client.sandboxes.get({ ...box.reference, id }), "NOT_FOUND", /does not exist/);
  });

  it("sends no shell script to a Windows machine, but can destroy it", async () => {
    const { sim, sdk, client, sent } = await connected();
    await sdk.machines.create({ org: "my-org", os: "windows" });
    const box = await client.sandboxes.get((await client.sandboxes.list()).items[0]!.reference);
    await refused(box.exec(["true"]), "UNSUPPORTED", /windows/);
    await box.destroy();
    expect([sent("Exec"), sim.resources().sandboxes]).toEqual([[], []]);
  });
});

describe.each(["drop-after", "garble"] as const)("after a reply is lost to %s", (kind) => {
  it("settles each mutation by reading, and sends none again but a deletion", async () => {
    const { sim, client } = await connected();
    const losing = async <Result>(operation: string, call: () => Promise<Result>) => {
      sim.clearRecords();
      sim.inject(kind === "garble" ? { kind, operation, as: "html" } : { kind, operation });
      const result = await call();
      const sent = sim.requests.filter((request) => request.operation === operation);
      // A deletion shows only once it has finished, and may be repeated until then.
      const counted = /^(Destroy|Delete)/.test(operation) ? sent.slice(0, 1) : sent;
      expect(counted).toMatchObject([{ fault: kind }]);
      return result;
    };
    const box = await losing("CreateVm", () =>
      client.sandboxes.create({ env: { A: "b" }, lifecycle: { lifetimeSeconds: 900 } }),
    );
    await losing("SuspendVm", () => box.suspend());
    await losing("ResumeVm", () => box.resume());
    await losing("SetDeleteAfter", () => box.renew({ forSeconds: 5000 }));
    const { snapshot } = await losing("CreateSnapshot", () => box.snapshot());
    expect(snapshot.reference.facts).toEqual({ version: 1 });
    const copy = await losing("CreateVmFromSnapshot", () => snapshot.restore({}));
    await losing("DeleteSnapshot", () => snapshot.delete());
    const volume = await losing("CreateDisk", () => client.volumes.create({ name: "data" }));
    await losing("DestroyDisk", () => volume.delete());
    await losing("DestroyVm", () => box.destroy());
    expect(sim.resources()).toMatchObject({
      sandboxes: [{ id: copy.id }],
      snapshots: [],
      volumes: [],
    });
  });
});

it("ends a lease although the reply to the renewal's first request is lost", async () => {
  const { sim, client } = await connected();
  const box = await client.sandboxes.create();
  sim.inject({ kind: "drop-after", operation: "SetDeleteAfter" });
  await box.renew({ forSeconds: 5000 });
  await sim.clock.advance(4000);
  expect(sim.resources().sandboxes).toMatchObject([{ phase: "running" }]);
});

it("does not take an oversized reply for a rate limit", async () => {
  const { sim, client } = await connected();
  sim.inject({ kind: "garble", as: "oversized", action: "create" });
  const box = await client.sandboxes.create();
  expect(sim.resources().sandboxes).toMatchObject([{ id: box.id }]);
});

it("shows a state it does not know as outcome-unknown", async () => {
  const { sim, client } = await connected();
  const box = await client.sandboxes.create();
  sim.inject({ kind: "garble", as: "unknown-state", action: "read" });
  expect(await box.inspect()).toMatchObject({
    state: "outcome-unknown",
    nativeState: "recalibrating",
  });
});
