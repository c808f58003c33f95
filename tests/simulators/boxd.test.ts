import { Boxd } from "@boxd-sh/sdk";
import type { BoxdSimulatorOptions } from "beachside/simulators";
import { describe, expect, it, onTestFinished } from "vitest";
import { GiB, simulate, until } from "../boxd/support.js";

const org = "my-org";
const status = (grpcCode: number, message = /./) => ({
  grpcCode,
  message: expect.stringMatching(message),
});

async function withMachine(options?: BoxdSimulatorOptions) {
  const rig = await simulate(options);
  const { id } = await rig.sdk.machines.create({ name: "one", org, labels: { team: "a" } });
  await rig.sim.clock.advance(1);
  const state = async () => (await rig.sdk.machines.get(id)).status;
  return { ...rig, id, state, machines: rig.sdk.machines };
}

describe("machines", () => {
  it("answers a create once it is scheduled, unisolated and in the personal scope by default", async () => {
    const { sim, sdk } = await simulate();
    const release = sim.outside.hold();
    const made = await sdk.machines.create({ name: "one" });
    expect(made).toMatchObject({ status: "pending", org: null, networking: { isolated: false } });
    await expect(sdk.machines.delete(made.id)).rejects.toMatchObject(status(9, /starting/));
    release();
    await sim.clock.advance(1);
    expect(await sdk.machines.get("one")).toMatchObject({ id: made.id, status: "running" });
    expect(await sdk.machines.list({ org })).toHaveLength(0);
  });

  it("gives a taken name, a bad label and the two quotas their own statuses", async () => {
    const { sim, machines } = await withMachine({ maxMachines: 1, maxVcpus: 2 });
    await expect(machines.create({ name: "one" })).rejects.toMatchObject(status(6));
    await expect(machines.create({ labels: { Up: "" } })).rejects.toMatchObject(status(3));
    await expect(machines.create({ config: { vcpu: 4 } })).rejects.toMatchObject(
      status(3, /quota/),
    );
    await expect(machines.create()).rejects.toMatchObject(status(8));
    expect(sim.effects).toHaveLength(1);
  });

  it("suspends a quiet machine after 30 seconds, and a file call wakes it", async () => {
    const { sim, id, state, machines } = await withMachine();
    await sim.clock.advance(30);
    expect(await state()).toBe("standby");
    await machines.fs.stat(id, ".");
    expect(await state()).toBe("running");
  });

  it("takes wake, not resume, for a hibernated machine", async () => {
    const { sim, id, state, machines } = await withMachine();
    await machines.hibernate(id);
    await expect(machines.resume(id)).rejects.toMatchObject(status(9, /hibernated/));
    await machines.wake(id);
    await sim.clock.advance(1);
    expect(await state()).toBe("running");
  });

  it("deletes a paused machine at its deadline, unless 0 has removed it", async () => {
    const { sim, id, state, machines } = await withMachine();
    await machines.setDeleteAfter(id, 600);
    expect(await machines.setDeleteAfter(id, 0)).toBeNull();
    await sim.clock.advance(601);
    await machines.setDeleteAfter(id, 600);
    expect(await state()).toBe("standby");
    await sim.clock.advance(601);
    await expect(state()).rejects.toMatchObject(status(5));
    expect(sim.requests.at(-1)?.operation).toBe("FindElsewhere");
  });

  it("leaves a machine with no timer and an error with no id when the SDK's follow-up fails", async () => {
    const { sim, sdk } = await simulate({ createSetsExpiry: false });
    sim.inject({ kind: "refuse", status: 403, action: "renew" });
    await expect(sdk.machines.create({ name: "one", deleteAfter: 60 })).rejects.toMatchObject(
      status(7),
    );
    expect((await sdk.machines.get("one")).deleteAt).toBeNull();
  });

  it("makes two machines when the SDK's default retry meets a lost reply", async () => {
    const { sim } = await simulate();
    const eager = new Boxd({ apiKey: sim.apiKey, baseURL: sim.url, region: "" });
    onTestFinished(() => eager.close());
    sim.inject({ kind: "drop-after", action: "create" });
    await eager.machines.create();
    expect(sim.resources().sandboxes).toHaveLength(2);
  });
});

describe("commands and files", () => {
  it("runs a command as boxd in its home, with stdin, both streams and the exit code", async () => {
    const { id, machines } = await withMachine();
    const stream = machines.streamExec(id, { command: "pwd; cat >&2; exit 7" });
    stream.write("typed");
    stream.end();
    const text = async (chunks: AsyncIterable<Uint8Array>) => {
      let all = "";
      for await (const chunk of chunks) all += Buffer.from(chunk).toString();
      return all;
    };
    expect(await Promise.all([text(stream.stdout), text(stream.stderr), stream.wait()])).toEqual([
      "/home/boxd\n",
      "typed",
      7,
    ]);
  });

  it("lets the SDK report exit 0 for a failed command whose stream ends early", async () => {
    const { sim, id, machines } = await withMachine();
    sim.inject({ kind: "end-early" });
    expect((await machines.exec(id, { command: "touch ran; exit 7" })).exitCode).toBe(0);
    expect(await machines.fs.exists(id, "ran")).toBe(true);
  });

  it("kills a command's group when its stream is cancelled", async () => {
    const { id, machines } = await withMachine();
    const command = "trap 'touch killed; exit' TERM; echo up; while :; do sleep 0.05; done";
    const stream = machines.streamExec(id, { command });
    await stream.stdout[Symbol.asyncIterator]().next();
    stream.close();
    await until(async () => expect(await machines.fs.exists(id, "killed")).toBe(true));
  });

  it("cannot reach the agent of a machine that has only just started running", async () => {
    const { id, state, machines } = await withMachine({ agentLagMs: 3_600_000 });
    await machines.setAutoSuspendTimeout(id, 0);
    expect(await state()).toBe("running");
    await expect(machines.streamExec(id, { command: "true" }).wait()).rejects.toMatchObject(
      status(14, /^cannot connect to VM agent/),
    );
  });

  it("has boxd's file calls, with their gaps", async () => {
    const { id, machines } = await withMachine({ hidePrograms: ["python3"] });
    const { fs } = machines;
    await fs.write(id, "a/b/file", "0123456789", { mode: 0o640 });
    await machines.exec(id, { command: "ln -s b/file a/link; mkdir empty" });
    await fs.write(id, "a/link", "abcdefgh");
    expect(await fs.read(id, "a/b/file", { offset: 2, length: 3 })).toEqual(
      new TextEncoder().encode("cde"),
    );
    expect(await fs.stat(id, "a/link")).toMatchObject({ type: "symlink", size: 8, mode: 0o640 });
    expect((await fs.list(id, "a")).map(({ name }) => name).sort()).toEqual(["b", "link"]);
    await fs.mkdir(id, "a/b");
    await expect(fs.read(id, "a")).rejects.toMatchObject({ reason: "is_a_directory" });
    await expect(fs.remove(id, "empty")).rejects.toMatchObject({ reason: "is_a_directory" });
    await expect(fs.stat(id, "none")).rejects.toMatchObject({ reason: "not_found" });
    await fs.write(id, "other", "new");
    await expect(fs.rename(id, "other", "a/b/file", { overwrite: false })).rejects.toMatchObject({
      reason: "file_exists",
    });
    await fs.rename(id, "other", "a/b/file");
    expect((await fs.stat(id, "a/b/file")).size).toBe(3);
  });

  it("keeps the old file when a write loses its connection", async () => {
    const { sim, sent, id, machines } = await withMachine();
    await machines.fs.write(id, "file", "old");
    async function* interrupted() {
      yield new Uint8Array(10);
      await until(async () => expect(await machines.fs.list(id, ".")).toHaveLength(2));
      const heal = sim.inject({ kind: "sever", afterMs: 0 });
      await until(() => expect(sent("FsWrite")[1]?.open).toBe(false));
      heal();
    }
    await expect(machines.fs.write(id, "file", interrupted())).rejects.toMatchObject(status(14));
    await until(() => expect(sent("FsWrite")[1]?.status).toBeDefined());
    await until(async () => expect(await machines.fs.list(id, ".")).toMatchObject([{ size: 3 }]));
  });
});

describe("snapshots and disks", () => {
  it("adds a version under a used name, which only the version list shows while it saves", async () => {
    const { sim, sdk, id } = await withMachine();
    await sdk.snapshots.create(id, "base");
    await sim.clock.advance(1);
    const release = sim.outside.hold();
    expect(await sdk.snapshots.create(id, "base")).toMatchObject({ version: 2, status: "pending" });
    expect(await sdk.snapshots.get("base", { org })).toMatchObject({ version: 1, status: "ready" });
    expect(await sdk.snapshots.versions("base", { org })).toMatchObject([
      { version: 2, status: "saving" },
      { version: 1, current: true },
    ]);
    release();
    await sim.clock.advance(1);
    await expect(
      sdk.machines.create({ fromSnapshot: "base", snapshotVersion: 1, org }),
    ).rejects.toMatchObject(status(5));
  });

  it("restores with merged labels, and starts unarchiving when it refuses to", async () => {
    const { sim, sdk, id, machines } = await withMachine({ archiveAfterSeconds: 600 });
    await sdk.snapshots.create(id, "base");
    await sim.clock.advance(700);
    const restore = () => machines.create({ fromSnapshot: "base", org, labels: { copy: "1" } });
    await expect(restore()).rejects.toMatchObject(status(9, /archived/));
    await sim.clock.advance(1);
    expect((await restore()).labels).toEqual({ team: "a", copy: "1" });
  });

  it("attaches a disk to one machine at a time, even read-only", async () => {
    const { sim, sdk } = await simulate();
    const disk = await sdk.disks.create("data", GiB);
    await sim.clock.advance(1);
    const config = { volumes: [{ diskId: disk.id, mountPath: "/data", readOnly: true }] };
    const { id } = await sdk.machines.create({ config });
    await expect(sdk.machines.create({ config })).rejects.toMatchObject(status(9, /attached/));
    expect((await sdk.disks.list())[0]?.attachments).toMatchObject([
      { machineId: id, mountMode: "ro" },
    ]);
  });
});

describe("faults", () => {
  it.each([
    [{ kind: "refuse", status: 429 }, 8, 0],
    [{ kind: "drop-before" }, 14, 0],
    [{ kind: "drop-after" }, 14, 1],
    [{ kind: "cut" }, 14, 1],
    [{ kind: "garble", as: "truncated" }, 13, 1],
    [{ kind: "garble", as: "html" }, 2, 1],
    [{ kind: "garble", as: "oversized" }, 8, 1],
  ] as const)("turns %o into status %i, with %i machines made", async (fault, code, made) => {
    const { sim, sdk } = await simulate();
    sim.inject({ ...fault, action: "create" });
    await expect(sdk.machines.create()).rejects.toMatchObject(status(code));
    expect(sim.resources().sandboxes).toHaveLength(made);
    expect(sim.requests).toMatchObject([{ operation: "CreateVm", fault: fault.kind }]);
  });

  it.each([
    ["before", 0],
    ["after", 1],
    ["headers", 1],
  ] as const)(
    "hangs at stage %s with %i machines made, until it is severed",
    async (stage, made) => {
      const { sim, sdk } = await simulate();
      sim.inject({ kind: "hang", stage });
      const creating = sdk.machines.create();
      await until(() => expect(sim.requests).toHaveLength(1));
      await sdk.orgs.list();
      expect([sim.requests[0]?.open, sim.effects.length]).toEqual([true, made]);
      sim.inject({ kind: "sever", afterMs: 0 });
      await expect(creating).rejects.toMatchObject(status(14));
      await until(() => expect(sim.requests[0]?.open).toBe(false));
    },
  );

  it("applies a delayed request whose client has gone", async () => {
    const { sim, sdk } = await simulate();
    sim.inject({ kind: "delay", ms: 300, action: "create" });
    const creating = sdk.machines.create().catch(() => {});
    await sdk.orgs.list();
    sim.inject({ kind: "sever", afterMs: 0 });
    await creating;
    await until(() => expect(sim.effects).toMatchObject([{ action: "create" }]));
  });

  it("sends fields and states from a later release", async () => {
    const { sim, id, machines } = await withMachine();
    sim.inject({ kind: "garble", as: "unknown-fields" });
    sim.inject({ kind: "garble", as: "unknown-state" });
    expect((await machines.get(id)).status).toBe("running");
    expect((await machines.list({ org }))[0]?.status).toBe("recalibrating");
  });

  it("refuses requests past its rate limit", async () => {
    const { sdk } = await simulate({ rateLimit: { requests: 1, perSeconds: 3600 } });
    await sdk.orgs.list();
    await expect(sdk.orgs.list()).rejects.toMatchObject({ name: "RateLimitError" });
  });
});
