import { Preserve } from "beachside";
import { describe, expect, it } from "vitest";
import { connected, GiB, refused, sh } from "./support.js";

describe("snapshots", () => {
  it("keep memory, and restore with their own lifetime, labels and variables", async () => {
    const { sim, sdk, client } = await connected(
      {},
      { resources: { vcpus: 4 }, lifecycle: { lifetimeSeconds: 900 } },
    );
    const source = await client.sandboxes.create({ labels: { job: "a" }, env: { OLD: "1" } });
    await source.writeTextFile("file", "kept");
    const { snapshot, ...report } = await source.snapshot();
    expect(report).toEqual({
      capture: { preserve: Preserve.FILESYSTEM_AND_MEMORY },
      source: { state: "running", restarted: false },
    });

    const lifecycle = { lifetimeSeconds: 5000 };
    const copy = await snapshot.restore({ network: "internet", labels: { copy: "1" }, lifecycle });
    expect((await copy.exec(sh('cat file; echo "[$OLD]"'))).stdoutText()).toBe("kept[]\n");
    expect((await copy.inspect()).labels).toEqual({ copy: "1" });
    expect((await copy.preview(3000)).access).toBe("public");
    expect(await sdk.machines.get(copy.id)).toMatchObject({
      resources: { vcpu: 4 },
      networking: { isolated: true },
      idle: { suspendAfter: 0, hibernateAfter: 0 },
    });
    await sim.clock.advance(4000);
    expect(sim.resources().sandboxes).toMatchObject([{ id: copy.id }]);
    await sim.clock.advance(1001);
    expect(sim.resources()).toMatchObject({ sandboxes: [], snapshots: [{ id: snapshot.id }] });
  });

  it("refuse inspect, restore and delete once saved again elsewhere, even mid-save", async () => {
    const { sim, sdk, client, connect } = await connected();
    const box = await client.sandboxes.create();
    const { snapshot } = await box.snapshot();
    const release = sim.outside.hold();
    await sdk.snapshots.create(box.id, (await snapshot.inspect()).name!);
    sim.clearRecords();

    const refusesAll = async () => {
      await refused(snapshot.inspect(), "CONFLICT", /saved again/);
      await refused(snapshot.restore({}), "CONFLICT", /saved again/);
      await refused(
        (await connect()).snapshots.delete(snapshot.reference),
        "CONFLICT",
        /saved again/,
      );
    };
    await refusesAll();
    release();
    await sim.clock.advance(1);
    await refusesAll();
    expect(sim.effects).toEqual([]);

    const [newer] = (await client.snapshots.list()).items;
    await client.snapshots.delete(newer!.reference);
    expect(sim.resources().snapshots).toEqual([]);
  });

  it("pin a restore to their version, against a save just after the check", async () => {
    const { sim, sdk, client, connect } = await connected();
    const box = await client.sandboxes.create();
    const { snapshot } = await box.snapshot();
    const { name } = await snapshot.inspect();
    const onReference = async () => {
      await sdk.snapshots.create(box.id, name!);
      await sim.clock.advance(1);
    };
    const same = await (await connect({}, { onReference })).snapshots.get(snapshot.reference);
    await refused(same.restore({}), "NOT_FOUND", /version/);
    expect(sim.resources().sandboxes).toHaveLength(1);
  });

  it("are unavailable while archived, and a restore does not start unarchiving", async () => {
    const { sim, client } = await connected({ archiveAfterSeconds: 600 });
    const { snapshot } = await (await client.sandboxes.create()).snapshot();
    await sim.clock.advance(601);
    await refused(snapshot.restore({}), "UNAVAILABLE", /archived/);
    expect(await snapshot.inspect()).toMatchObject({
      state: "unavailable",
      nativeState: "archived",
    });
  });

  it("refuse what boxd cannot capture or restore, and allocate nothing", async () => {
    const { sim, client } = await connected({}, { resources: { vcpus: 2 } });
    const volume = await client.volumes.create();
    const mounted = await client.sandboxes.create({ mounts: [volume.at("/data")] });
    const box = await client.sandboxes.create();
    const { snapshot } = await box.snapshot();
    await box.suspend();
    sim.clearRecords();

    await refused(mounted.snapshot(), "UNSUPPORTED", /disks mounted/);
    await refused(mounted.snapshot({ preserve: Preserve.FILESYSTEM }), "UNSUPPORTED", /filesystem/);
    await refused(box.snapshot(), "CONFLICT", /must be running/);
    await refused(snapshot.restore({ mounts: [volume.at("/data")] }), "UNSUPPORTED", /at restore/);
    await refused(snapshot.restore({ resources: { vcpus: 4 } }), "UNSUPPORTED", /captured size/);
    await refused(snapshot.restore({ network: "blocked" }), "UNSUPPORTED", /blocked/);
    expect(sim.effects).toEqual([]);
    await snapshot.restore({ resources: { vcpus: 2, memoryMiB: 8192 } });
  });
});

describe("disks", () => {
  it("take their size from the call, the connection or the default", async () => {
    const { sim, client, connect } = await connected();
    const configured = await connect({ volumes: { sizeBytes: 3 * GiB } });
    const made = [
      await client.volumes.create(),
      await configured.volumes.create({ name: "café data" }),
      await configured.volumes.create({ sizeBytes: 1024 * GiB }),
    ];
    expect(await Promise.all(made.map((volume) => volume.inspect()))).toMatchObject([
      { sizeBytes: 10 * GiB },
      { sizeBytes: 3 * GiB, name: "café data" },
      { sizeBytes: 1024 * GiB },
    ]);
    for (const sizeBytes of [GiB - 1, 1024 * GiB + 1])
      await refused(client.volumes.create({ sizeBytes }), "INVALID_ARGUMENT", /1 GiB to 1 TiB/);
    expect(sim.resources().volumes).toHaveLength(3);
  });

  it("attach whole, to one machine, at one path", async () => {
    const { sim, sdk, client, sent } = await connected();
    const [used, free, gone] = await Promise.all([1, 2, 3].map(() => client.volumes.create()));
    const readOnly = used!.at("/data", { access: "read-only" });
    const holder = await client.sandboxes.create({ mounts: [readOnly] });
    await sdk.disks.delete(gone!.id);
    sim.clearRecords();

    const mounting = (...mounts: (typeof readOnly)[]) => client.sandboxes.create({ mounts });
    await refused(mounting(readOnly), "CONFLICT", new RegExp(holder.id));
    await refused(mounting(free!.at("/a"), free!.at("/b")), "UNSUPPORTED", /one path/);
    await refused(mounting(free!.at("/a", { subpath: "part" })), "UNSUPPORTED", /subpath/);
    await refused(mounting(gone!.at("/a")), "NOT_FOUND", /does not exist/);
    await refused(used!.delete(), "CONFLICT", new RegExp(holder.id));
    expect([sent("CreateVm"), sent("DestroyDisk")]).toEqual([[], []]);
  });

  it("hold up a destroy, from any client, until unconfirmed storage is allowed", async () => {
    const { sim, client, connect } = await connected();
    const volume = await client.volumes.create();
    const { reference } = await client.sandboxes.create({ mounts: [volume.at("/data")] });
    const strict = await (await connect()).sandboxes.get(reference);
    await refused(strict.destroy(), "UNSUPPORTED", /allow-unconfirmed/);
    expect(sim.resources().sandboxes).toMatchObject([{ phase: "running" }]);

    const lenient = await connect({}, { cleanup: { storage: "allow-unconfirmed" } });
    expect(await (await lenient.sandboxes.get(reference)).destroy()).toMatchObject({
      storage: "unconfirmed",
      retainedResources: [{ kind: "volume", id: volume.id }],
    });
    expect(sim.resources()).toMatchObject({ sandboxes: [], volumes: [{ id: volume.id }] });
  });
});
