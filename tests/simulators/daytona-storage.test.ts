import { describe, expect, test } from "vitest";
import { daytonaRig } from "./daytona-rig.js";

describe("captures", () => {
  test("a restore has the source's files and variables as they were", async () => {
    const { api, create, exec, settle } = await daytonaRig();
    const id = await create({ env: { KEPT: "yes" } });
    await exec(id, "echo before >file");
    const { body } = await api(`POST /sandbox/${id}/snapshot`, { name: "saved" });
    expect(body).toMatchObject({ id, state: "snapshotting" });
    await settle();
    await exec(id, "echo after >file");
    const copy = await create({ snapshot: "saved" });
    expect((await exec(copy, "cat file; echo $KEPT")).body.result).toBe("before\nyes\n");
  });

  test("a VM's disk needs it stopped, its memory needs it started, and a container has none", async () => {
    const { api, create, simulator } = await daytonaRig();
    const [container, vm] = [await create(), await create({ snapshot: "daytona-vm-small" })];
    const capture = async (id: string, includeMemory: boolean) =>
      (await api(`POST /sandbox/${id}/snapshot`, { name: "s", includeMemory })).status;
    expect([await capture(container, true), await capture(vm, false)]).toEqual([400, 400]);
    await simulator.outside.stop(vm);
    expect([await capture(vm, true), await capture(vm, false)]).toEqual([400, 200]);
  });

  test.for([
    ["newer", { state: "snapshotting" }, { state: "error" }],
    ["older", { statusCode: 404 }, { statusCode: 404 }],
  ] as const)(
    "only a newer server shows a capture early, or failed: %s",
    async ([server, during, after]) => {
      const { api, create, get, settle, simulator } = await daytonaRig({ server });
      const id = await create();
      simulator.failNext("capture");
      const release = simulator.outside.hold();
      await api(`POST /sandbox/${id}/snapshot`, { name: "s" });
      expect((await api("GET /snapshots/s")).body).toMatchObject(during);
      release();
      await settle();
      expect((await api("GET /snapshots/s")).body).toMatchObject(after);
      expect((await get(id)).state).toBe("started");
    },
  );

  test("a capture under a taken name is accepted and dropped", async () => {
    const { api, create, settle } = await daytonaRig({ server: "older" });
    const sources = [await create(), await create()];
    for (const id of sources) {
      expect((await api(`POST /sandbox/${id}/snapshot`, { name: "s" })).status).toBe(200);
      await settle();
    }
    expect((await api("GET /snapshots?name=S&limit=1")).body.items).toMatchObject([
      { name: "s", sourceSandboxId: sources[0] },
    ]);
    expect((await api(`GET /snapshots?sourceSandboxId=${sources[1]}`)).body.total).toBe(0);
  });
});

describe("images", () => {
  test("a build needs a tag other than latest, and lands in the default region", async () => {
    const { api, settle } = await daytonaRig();
    const build = (imageName: string) => api("POST /snapshots", { name: "img", imageName });
    for (const refused of ["alpine", "alpine:latest", "localhost:5000/alpine"]) {
      expect((await build(refused)).status).toBe(400);
    }
    expect((await build("alpine:3")).body.state).toBe("pending");
    expect((await build("alpine:3")).status).toBe(409);
    await settle();
    expect((await api("POST /sandbox", { snapshot: "img", target: "eu" })).status).toBe(400);
    expect((await api("POST /sandbox", { snapshot: "img" })).status).toBe(200);
  });

  test("an unused snapshot goes inactive, and is then refused until activated", async () => {
    const { api, settle, simulator } = await daytonaRig();
    const { id } = (await api("POST /snapshots", { name: "img", imageName: "alpine:3" })).body;
    await simulator.clock.advance(15 * 86_400);
    expect((await api("POST /sandbox", { snapshot: id })).status).toBe(400);
    await api(`POST /snapshots/${id}/activate`);
    await settle();
    expect((await api("POST /sandbox", { snapshot: id })).body.snapshot).toBe("img");
  });

  test("a warm pool answers a plain create at once, and goes with its snapshot", async () => {
    const { api, settle } = await daytonaRig({ warmPoolsStatus: 200 });
    const { id } = (await api("POST /snapshots", { name: "img", imageName: "alpine:3" })).body;
    await settle();
    await api("POST /warm-pools", { snapshot: "img", pool: 2 });
    const stateOf = async (more: object) =>
      (await api("POST /sandbox", { snapshot: id, ...more })).body.state;
    expect([await stateOf({}), await stateOf({ env: { A: "b" } })]).toEqual([
      "started",
      "creating",
    ]);
    expect((await api("DELETE /snapshots/img")).status).toBe(404);
    expect(await api(`DELETE /snapshots/${id}`)).toMatchObject({ status: 200, body: "" });
    await settle();
    expect((await api(`GET /snapshots/${id}`)).status).toBe(404);
    expect((await api("GET /warm-pools")).body).toEqual([]);
  });
});

test("a volume is shared, cannot go while mounted, and answers 200 once deleted", async () => {
  const { api, create, exec, settle, simulator } = await daytonaRig();
  const { id, state } = (await api("POST /volumes", { name: "data" })).body;
  expect(state).toBe("pending_create");
  expect((await api("POST /volumes", { name: "data" })).status).toBe(400);
  await settle();
  const writer = await create({
    volumes: [{ volumeId: "data", mountPath: "/data", subpath: "a" }],
  });
  const reader = await create({ volumes: [{ volumeId: id, mountPath: "/mnt/all" }] });
  await exec(writer, "echo shared >/data/file");
  expect((await exec(reader, "cat /mnt/all/a/file")).body.result).toBe("shared\n");

  await simulator.outside.remove(writer);
  await simulator.outside.stop(reader);
  expect((await api(`DELETE /volumes/${id}`)).status).toBe(409);
  await simulator.outside.remove(reader);
  await api(`DELETE /volumes/${id}`);
  await settle();
  expect((await api(`GET /volumes/${id}`)).body).toMatchObject({
    state: "deleted",
    name: "data-deleted",
  });
  expect((await api("GET /volumes/by-name/data")).status).toBe(404);
  expect(simulator.resources().volumes).toEqual([]);
});
