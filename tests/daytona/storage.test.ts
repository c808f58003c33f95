import { Beachside, Image, type RecoveryReference } from "beachside";
import { describe, expect, test } from "vitest";
import { connected, failure, VM } from "./support.js";

const MEMORY = "filesystem+memory";
const source = Image.oci("python:3.12-slim");

test("no checkpoint of a finished capture restarts a source that was suspended since", async () => {
  const { sim } = await connected();
  const saved: RecoveryReference[] = [];
  const onReference = (it: RecoveryReference) => it.operation === "capture" && saved.push(it);
  await using client = await Beachside.connect(sim.adapter(), { onReference });
  const box = await client.sandboxes.create();
  const { snapshot } = await box.snapshot();
  await box.suspend();
  sim.clearRecords();

  expect(new Set(saved.map(({ stage }) => stage))).toEqual(new Set(["stop", "capture", "restart"]));
  for (const reference of saved) {
    await using other = await Beachside.connect(sim.adapter());
    const result = await (await (await other.recover(reference)).continue()).wait();
    expect(result).toMatchObject({ snapshot: { id: snapshot.id }, source: { state: "archived" } });
  }
  expect(sim.effects).toEqual([]);
});

describe.each(["older", "newer"] as const)("a capture on the %s server", (server) => {
  test.each([
    [{}, ["suspend", "capture", "resume", "other"], { state: "running", restarted: true }],
    [{ restartAfterCapture: false }, ["suspend", "capture"], { state: "archived" }],
  ])("with %j takes the steps %j", async (snapshots, steps, after) => {
    const { sim, client } = await connected({ snapshots }, { server });
    const box = await client.sandboxes.create();
    sim.clearRecords();
    const taken = await box.snapshot();
    expect(sim.effects.map(({ action }) => action)).toEqual(steps);
    expect(taken).toMatchObject({ capture: { preserve: "filesystem" }, source: after });
  });

  test("leaves a stopped source stopped", async () => {
    const { sim, client } = await connected({}, { server });
    const box = await client.sandboxes.create();
    await box.suspend();
    expect((await box.snapshot()).source).toEqual({ state: "archived", restarted: false });
    expect(sim.resources().sandboxes).toMatchObject([{ phase: "stopped" }]);
  });

  test("whose source fails to restart still hands over the snapshot", async () => {
    const { sim, client } = await connected({}, { server });
    const box = await client.sandboxes.create();
    sim.failNext("start");
    const error = await failure(box.snapshot());
    expect(error).toMatchObject({ code: "SOURCE_RESTART_FAILED", effect: "partial" });
    const snapshot = await client.snapshots.get(error.outcome!.snapshot!);
    expect((await snapshot.restore()).state).toBe("running");
  });

  test("is told from an image", async () => {
    const { client, refuses } = await connected({}, { server });
    const { images, snapshots } = client;
    const { snapshot } = await (await client.sandboxes.create()).snapshot();
    const built = await images.build({ source });
    expect((await snapshots.list()).items.map(({ id }) => id)).toEqual([snapshot.id]);
    const listed = (await images.list()).items.find(({ id }) => id === snapshot.id)!;
    await refuses(() => images.delete(listed.reference), "INVALID_ARGUMENT", "snapshots.delete()");
    const edited = { ...built.reference, kind: "snapshot" } as const;
    await refuses(() => snapshots.delete(edited), "INVALID_ARGUMENT", "is an image");
  });
});

describe("a capture", () => {
  test("that fails is reported, and its source is restarted", async () => {
    const { sim, client } = await connected();
    const box = await client.sandboxes.create();
    sim.failNext("capture");
    expect(await failure(box.snapshot())).toMatchObject({ code: "UNAVAILABLE" });
    expect(sim.resources().sandboxes).toMatchObject([{ phase: "running" }]);
  });

  test("is still told from an image when its record names no source", async () => {
    const { client, connect, amending } = await connected();
    const { snapshot } = await (await client.sandboxes.create()).snapshot();
    const { snapshots } = await connect({ endpoint: await amending({ sourceSandboxId: null }) });
    const reopened = await snapshots.get(snapshot.reference);
    expect(await reopened.inspect()).toMatchObject({ state: "ready", sourceSandboxId: null });
  });

  test("of memory never stops the VM, and any client can see what it kept", async () => {
    const { sim, client, connect, sent } = await connected({
      image: VM,
      snapshots: { preserve: MEMORY },
    });
    const box = await client.sandboxes.create();
    const taken = await box.snapshot();
    expect(sim.effects.map(({ action }) => action)).toEqual(["create", "capture"]);
    expect(sent("POST /sandbox/:id/snapshot")).toMatchObject([{ includeMemory: true }]);
    expect(taken.source).toEqual({ state: "running", restarted: false });
    expect((await (await connect()).snapshots.list()).items).toMatchObject([
      { preserve: MEMORY, sourceSandboxId: box.id },
    ]);
    expect((await (await taken.snapshot.restore()).suspend()).state).toBe("paused");
  });

  test("of memory is refused for a container, and for a VM that is not running", async () => {
    const { sim, client, refuses } = await connected({ snapshots: { preserve: MEMORY } });
    const container = await client.sandboxes.create();
    await refuses(() => container.snapshot(), "UNSUPPORTED", "is a container");
    const vm = await client.sandboxes.create({ environment: Image.prepared(VM) });
    await vm.suspend();
    await refuses(() => vm.snapshot(), "CONFLICT", "it is paused");
    await sim.outside.stop(vm.id);
    await refuses(() => vm.snapshot(), "CONFLICT", "has it stopped");
  });
});

describe("a restore is refused", () => {
  test("from an inactive snapshot", async () => {
    const { sim, client, refuses } = await connected();
    const { snapshot } = await (await client.sandboxes.create()).snapshot();
    sim.deactivateSnapshot(snapshot.id);
    await refuses(() => snapshot.restore(), "UNAVAILABLE", "inactive");
  });

  test.each([
    [{ image: VM }, false, "Linux VM"],
    [{ network: "blocked" }, false, "mounting volumes at restore"],
    [{}, true, "source had mounts"],
  ] as const)("with mounts under %j (source mounted: %s)", async (config, mounted, message) => {
    const { client, refuses } = await connected(config);
    const mounts = [(await client.volumes.create()).at("/mnt/data")];
    const box = await client.sandboxes.create({ mounts: mounted ? mounts : [] });
    const { snapshot } = await box.snapshot();
    await refuses(() => snapshot.restore({ mounts }), "UNSUPPORTED", message);
  });
});

describe("an image", () => {
  test("is built in the connection's region, with its resources rounded up", async () => {
    const resources = { vcpus: 1.5, memoryMiB: 1025 };
    const { client, sent } = await connected({ target: "eu", resources });
    const { reference } = await client.images.build({ source, resources: { vcpus: 3 } });
    expect(sent("POST /snapshots")).toMatchObject([{ regionId: "eu", cpu: 3, memory: 2 }]);
    expect(await (await client.images.get(reference)).inspect()).toMatchObject({
      state: "ready",
      visibility: "private",
      source: "python:3.12-slim",
      dependencies: [],
    });
  });

  test("can be built from a digest", async () => {
    const { client } = await connected();
    const pinned = Image.oci(`registry:5000/python@sha256:${"ab".repeat(32)}`);
    expect((await client.images.build({ source: pinned })).reference.kind).toBe("image");
  });

  test("that was built for a sandbox outlives it, and is named", async () => {
    const { sim, client } = await connected({ environment: source });
    const { retainedResources } = await (await client.sandboxes.create()).destroy();
    expect(retainedResources).toHaveLength(1);
    expect(sim.resources().images).toMatchObject([{ id: retainedResources[0]!.id }]);
  });

  test("that was built for a refused create is named in the error", async () => {
    const { sim, client } = await connected({ environment: source });
    sim.inject({ kind: "refuse", action: "create", status: 403 });
    const error = await failure(client.sandboxes.create());
    expect(error.code).toBe("OUTCOME_UNKNOWN");
    expect(sim.resources().images).toMatchObject([{ id: error.outcome!.image!.id }]);
  });

  test("that fails to build starts no sandbox, and can be deleted", async () => {
    const { sim, client } = await connected({ environment: source });
    sim.failNext("build");
    const error = await failure(client.sandboxes.create());
    await client.images.delete(error.outcome!.image!);
    expect(sim.effects.map(({ action }) => action)).toEqual(["image.build", "image.delete"]);
  });

  test("that a key built is used again, but never for another source", async () => {
    const { sim, client, refuses } = await connected();
    const open = (environment = source) => client.sandboxes.getOrCreate("job", { environment });
    await (await open()).destroy();
    await (await open()).destroy();
    expect(sim.resources().images).toHaveLength(1);
    await refuses(() => open(Image.oci("node:22")), "CONFLICT", "other input");
  });

  test("that is public is listed, and never deleted", async () => {
    const { client, refuses } = await connected();
    const stock = (await client.images.list()).items.find(({ name }) => name === "daytona-small")!;
    expect(stock).toMatchObject({ visibility: "public", reference: { ownership: "unknown" } });
    await refuses(() => client.images.delete(stock.reference), "FORBIDDEN", "is public");
  });

  test("of another organization is never deleted", async () => {
    const { client, connect, amending, refuses } = await connected({}, { warmPoolsStatus: 200 });
    const { reference } = await client.images.build({ source });
    const overlay: { organizationId?: string } = {};
    const { images } = await connect({ endpoint: await amending(overlay) });
    overlay.organizationId = "another";
    await refuses(() => images.delete(reference), "FORBIDDEN", "another organization");
  });

  test("list reaches past Daytona's page size", async () => {
    const { client, raw } = await connected();
    const names = Array.from({ length: 201 }, (_, index) => `image-${index}`);
    for (const name of names) await raw("POST", "/snapshots", { name, imageName: "python:3" });
    const first = await client.images.list({ limit: 200 });
    const rest = await client.images.list({ cursor: first.nextCursor });
    const own = [...first.items, ...rest.items].filter((item) => item.visibility === "private");
    expect(own.map(({ name }) => name!).sort()).toEqual(names.sort());
  });
});

describe.each(["image", "snapshot"] as const)("deleting an %s is refused", (kind) => {
  async function stored() {
    const rig = await connected({}, { warmPoolsStatus: 200 });
    const { images, sandboxes } = rig.client;
    const handle =
      kind === "image"
        ? await images.get((await images.build({ source })).reference)
        : (await (await sandboxes.create()).snapshot()).snapshot;
    return { ...rig, handle };
  }

  test.each(["id", "name"] as const)("while a warm pool uses it by %s", async (key) => {
    const { handle, raw, refuses } = await stored();
    const snapshot = (await handle.inspect())[key];
    const pool = await raw("POST", "/warm-pools", { snapshot, pool: 1 });
    await refuses(() => handle.delete(), "CONFLICT", pool.id);
  });

  test("when warm pools may not be read", async () => {
    const { sim, handle, refuses } = await stored();
    sim.configure({ warmPoolsStatus: 403 });
    await refuses(() => handle.delete(), "UNAVAILABLE", "pools cannot be read");
  });
});

describe("a volume", () => {
  test.each([
    ["/mnt/data", { access: "read-only" }, "UNSUPPORTED", "read-only"],
    ["/etc/data", {}, "INVALID_ARGUMENT", "system directory"],
    ["/mnt/data", { subpath: "a..b" }, "INVALID_ARGUMENT", '".."'],
  ] as const)("cannot be mounted at %s with %j", async (path, options, code, message) => {
    const { client, refuses } = await connected({ environment: source });
    const mounts = [(await client.volumes.create()).at(path, options)];
    await refuses(() => client.sandboxes.create({ mounts }), code, message);
  });

  test("has no size to ask for", async () => {
    const { client, refuses } = await connected();
    await refuses(() => client.volumes.create({ sizeBytes: 1 }), "UNSUPPORTED", "sizeBytes");
  });

  test("cannot be deleted while it is mounted", async () => {
    const { client, refuses } = await connected();
    const volume = await client.volumes.create();
    await client.sandboxes.create({ mounts: [volume.at("/mnt/data")] });
    await refuses(() => volume.delete(), "CONFLICT", "409");
  });

  test("takes a plain overwrite, and no write that needs a rename or a link", async () => {
    const { client, refuses } = await connected();
    const mounts = [(await client.volumes.create()).at("/mnt/data")];
    const box = await client.sandboxes.create({ mounts });
    const overwrite = { overwrite: true };
    await box.writeTextFile("local", "here");
    await box.writeTextFile("/mnt/data/plain", "there", overwrite);
    for (const write of [
      () => box.writeTextFile("/mnt/data/new", "x"),
      () => box.writeFileStream("/mnt/data/new", new Blob(["x"]).stream(), overwrite),
      () => box.copyFile("local", "/mnt/data/new", overwrite),
      () => box.moveFile("local", "/mnt/data/new", overwrite),
    ])
      await refuses(write, "UNSUPPORTED", /overwrite/);
    expect((await box.listFiles("/mnt/data")).map(({ name }) => name)).toEqual(["plain"]);
    expect(await box.readTextFile("local")).toBe("here");
  });
});
