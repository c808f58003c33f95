import { once } from "node:events";
import { get as httpGet, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { daytonaRig, until } from "./daytona-rig.js";

const VM = { snapshot: "daytona-vm-small" };

describe("connecting", () => {
  test("a bad key gets 401, and then 429 with a plain Retry-After", async () => {
    const { api } = await daytonaRig({ failedAuthLimit: 1 });
    const ask = () => api("GET /regions", undefined, { headers: { authorization: "Bearer no" } });
    expect((await ask()).body).toMatchObject({ statusCode: 401, message: "Invalid credentials" });
    const { status, headers } = await ask();
    expect([status, headers.has("retry-after")]).toEqual([429, true]);
  });

  test("an older server refuses a good key on the organization's route", async () => {
    const { api, simulator } = await daytonaRig({ limitedEgress: true });
    const { organizationId } = (await api("GET /api-keys/current")).body;
    const ask = () => api(`GET /organizations/${organizationId}`);
    expect((await ask()).body.sandboxLimitedNetworkEgress).toBe(true);
    simulator.configure({ server: "older" });
    const { status, headers } = await ask();
    expect([status, headers.get("x-daytona-api-version")]).toEqual([401, "0.190.0"]);
  });

  test("a missing permission is 403", async () => {
    const { api, create } = await daytonaRig({ permissions: ["write:sandboxes"] });
    expect((await api(`DELETE /sandbox/${await create()}`)).status).toBe(403);
  });

  test("addresses in replies follow the request's Host", async () => {
    const { create, simulator } = await daytonaRig();
    const headers = { host: "localhost:1234", authorization: `Bearer ${simulator.issueKey()}` };
    const request = httpGet(`${simulator.url}/sandbox/${await create()}`, { headers });
    const [reply] = (await once(request, "response")) as [IncomingMessage];
    expect(await json(reply)).toMatchObject({ toolboxProxyUrl: "http://localhost:1234/toolbox" });
  });
});

describe("creating", () => {
  test("the reply is held until the sandbox is up, and still says creating", async () => {
    const { api, get, simulator } = await daytonaRig({ holdSeconds: 1000 });
    const release = simulator.outside.hold();
    const creating = api("POST /sandbox", { name: "early" });
    await until(async () => expect((await get("early")).state).toBe("creating"));
    expect(simulator.requests.find(({ action }) => action === "create")?.open).toBe(true);
    release();
    expect((await creating).body.state).toBe("creating");
    expect((await get("early")).state).toBe("started");
  });

  test("the hold ends after 30 seconds", async () => {
    const { api, simulator } = await daytonaRig();
    simulator.outside.hold();
    const creating = api("POST /sandbox", {});
    await until(() => expect(simulator.effects).toHaveLength(1));
    await simulator.clock.advance(30);
    expect((await creating).status).toBe(200);
    expect(simulator.resources().sandboxes).toMatchObject([{ phase: "changing" }]);
  });

  test("a failed start is a 400 that leaves a sandbox holding the name", async () => {
    const { api, get, simulator } = await daytonaRig();
    simulator.failNext("start");
    const { status, body } = await api("POST /sandbox", { name: "doomed" });
    expect([status, body.message]).toEqual([
      400,
      expect.stringMatching(/^Sandbox failed to start/),
    ]);
    expect((await get("doomed")).state).toBe("error");
    expect((await api("POST /sandbox", { name: "doomed" })).status).toBe(409);
    expect((await api("POST /sandbox/doomed/start")).status).toBe(400);
  });

  test("a refused create allocates nothing", async () => {
    const { api, simulator } = await daytonaRig();
    const refusals = [
      [400, { name: "see www.example.org" }],
      [400, { snapshot: "missing" }],
      [400, { snapshot: "daytona-small", cpu: 2 }],
      [400, { snapshot: "daytona-small", buildInfo: { dockerfileContent: "FROM a:1" } }],
      [400, { autoStopInterval: -1 }],
      [400, { autoPauseInterval: 5 }],
      [400, { ...VM, autoPauseInterval: 5, autoStopInterval: 5 }],
      [400, { volumes: [{ volumeId: "v", mountPath: "/etc/data" }] }],
      [400, { volumes: [{ volumeId: "v", mountPath: "/data", subpath: "a..b" }] }],
      [404, { volumes: [{ volumeId: "v", mountPath: "/data" }] }],
      [404, { target: "mars" }],
    ] as const;
    for (const [status, body] of refusals) {
      expect([(await api("POST /sandbox", body)).status, body]).toEqual([status, body]);
    }
    simulator.configure({ maxSandboxes: 0 });
    expect((await api("POST /sandbox", {})).status).toBe(400);
    expect([simulator.effects, simulator.resources().sandboxes]).toEqual([[], []]);
  });

  test("idle defaults depend on the class and on which intervals were sent", async () => {
    const { create, get } = await daytonaRig({ vmAutoPauseMinutes: 7 });
    const intervals = async (body: object) => {
      const { autoStopInterval, autoPauseInterval } = await get(await create(body));
      return [autoStopInterval, autoPauseInterval];
    };
    expect(await intervals({ unknownField: true })).toEqual([15, 0]);
    expect(await intervals(VM)).toEqual([0, 60]);
    expect(await intervals({ ...VM, autoStopInterval: 5 })).toEqual([5, 0]);
    expect(await intervals({ ...VM, autoStopInterval: 0 })).toEqual([0, 7]);
  });
});

describe("listing", () => {
  test("the list misses new sandboxes, keeps deleted ones, and leaves out env", async () => {
    const { api, create, simulator, settle } = await daytonaRig({ listLagMs: 600_000 });
    const list = async () => (await api("GET /sandbox")).body.items;
    const id = await create({ env: { A: "b" }, autoStopInterval: 0 });
    expect(await list()).toEqual([]);
    await simulator.clock.advance(600);
    await api(`DELETE /sandbox/${id}`);
    await settle();
    expect(await list()).toMatchObject([{ id, state: "started" }]);
    expect((await list())[0]).not.toHaveProperty("env");
    await simulator.clock.advance(600);
    expect(await list()).toEqual([]);
  });

  test("a thousand sandboxes page by cursor, filtered by label", async () => {
    const { api, create, simulator } = await daytonaRig({ listLagMs: 0 });
    await Promise.all(Array.from({ length: 1000 }, () => simulator.outside.create()));
    const mine = await create({ labels: { team: "a b" } });
    const ids = new Set();
    let cursor = "";
    for (let page = 0; page < 6; page++) {
      const { body } = await api(`GET /sandbox?sort=createdAt&limit=200${cursor}`);
      for (const { id } of body.items) ids.add(id);
      expect(body.nextCursor === null).toBe(page === 5);
      cursor = `&cursor=${body.nextCursor}`;
    }
    expect(ids.size).toBe(1001);
    const labelled = await api(`GET /sandbox?labels=${encodeURIComponent('{"team":"a b"}')}`);
    expect(labelled.body.items).toMatchObject([{ id: mine }]);
    expect((await api("GET /sandbox?cursor=nonsense")).status).toBe(400);
  });
});

describe("moving", () => {
  test("every lifecycle call is 409 during a transition", async () => {
    const { api, create, simulator } = await daytonaRig();
    const id = await create();
    simulator.outside.hold();
    expect((await api(`POST /sandbox/${id}/stop`)).body.state).toBe("stopping");
    for (const verb of ["start", "stop", "pause", "archive"]) {
      expect((await api(`POST /sandbox/${id}/${verb}`)).status).toBe(409);
    }
    expect((await api(`DELETE /sandbox/${id}`)).status).toBe(409);
    expect(simulator.effects.map(({ action }) => action)).toEqual(["create", "suspend"]);
  });

  test("starting twice is 200, stopping twice is 400, and pausing a container is 422", async () => {
    const { api, create, settle, simulator } = await daytonaRig();
    const id = await create();
    const post = async (verb: string) => (await api(`POST /sandbox/${id}/${verb}`)).status;
    expect([await post("start"), await post("pause"), await post("stop")]).toEqual([200, 422, 200]);
    await settle();
    expect(await post("stop")).toBe(400);
    expect(simulator.effects).toHaveLength(2);
  });

  test("a pause keeps processes, and a stop keeps only files", async () => {
    const { api, create, exec, settle } = await daytonaRig();
    const id = await create(VM);
    await exec(id, "sleep 600 >/dev/null 2>&1 & echo $! >pid");
    const aliveAfter = async (verb: string) => {
      await api(`POST /sandbox/${id}/${verb}`);
      await settle();
      await api(`POST /sandbox/${id}/start`);
      const script =
        "test -f pid && { grep -qs '^sleep' /proc/$(cat pid)/cmdline && echo yes || echo no; }";
      return (await exec(id, script)).body.result;
    };
    expect([await aliveAfter("pause"), await aliveAfter("stop")]).toEqual(["yes\n", "no\n"]);
  });

  test("paused goes on showing after a delete has been accepted", async () => {
    const { api, create, settle } = await daytonaRig();
    const id = await create(VM);
    await api(`POST /sandbox/${id}/pause`);
    await settle();
    const { body } = await api(`DELETE /sandbox/${id}`);
    expect(body).toMatchObject({ state: "paused", desiredState: "destroyed" });
  });

  test("deleting frees the name at once, and a failed deletion reads as gone", async () => {
    const { api, create, settle, simulator } = await daytonaRig();
    const id = await create({ name: "one" });
    simulator.failNext("delete");
    expect((await api("DELETE /sandbox/one")).body.name).toMatch(/^DESTROYED_one_\d+$/);
    await create({ name: "one" });
    await settle();
    expect((await api(`GET /sandbox/${id}`)).status).toBe(404);
    expect((await api("GET /sandbox")).body.items).toHaveLength(1);
    expect((await api("GET /sandbox?includeErroredDeleted=true")).body.items).toHaveLength(2);
    expect(simulator.resources().sandboxes[0]).toMatchObject({ id, phase: "failed" });
  });

  test("stopping an ephemeral sandbox deletes it", async () => {
    const { api, create, settle, simulator } = await daytonaRig();
    await api(`POST /sandbox/${await create({ autoDeleteInterval: 0 })}/stop`);
    await settle();
    expect(simulator.resources().sandboxes).toEqual([]);
  });

  test("the event socket pushes each change to a client that has shown its key", async () => {
    const { create, simulator } = await daytonaRig();
    const socket = new WebSocket(`${simulator.url}/socket.io/?EIO=4&transport=websocket`);
    onTestFinished(() => socket.terminate());
    const frames: string[] = [];
    socket.on("message", (data: Buffer) => frames.push(data.toString()));
    await until(() => expect(frames[0]).toMatch(/^0\{"sid"/));
    await create();
    socket.send(`40{"token":"${simulator.apiKey}"}`);
    await until(() => expect(frames[1]).toMatch(/^40\{"sid"/));
    const id = await create();
    await until(() => expect(frames).toHaveLength(4));
    expect(frames.slice(2).map((frame) => JSON.parse(frame.slice(2)))).toMatchObject([
      ["sandbox.created", { id }],
      ["sandbox.state.updated", { sandbox: { id }, oldState: "creating", newState: "started" }],
    ]);
  });
});

describe("timers", () => {
  test("a lifetime ends in any state, and renewing replaces it", async () => {
    const { api, create, simulator } = await daytonaRig();
    const [stopped, shortened, freed] = [
      await create({ ttlMinutes: 10 }),
      await create({ ttlMinutes: 600 }),
      await create({ ttlMinutes: 10 }),
    ];
    await simulator.outside.stop(stopped);
    await api(`POST /sandbox/${shortened}/ttl/10`);
    await api(`POST /sandbox/${freed}/ttl/0`);
    await simulator.clock.advance(300);
    expect(simulator.resources().sandboxes).toHaveLength(3);
    await simulator.clock.advance(301);
    expect(simulator.resources().sandboxes).toMatchObject([{ id: freed }]);
  });

  test("the organization's longest lifetime is the default, and clamps or refuses", async () => {
    const { api, create, get, simulator } = await daytonaRig({ maxTtlMinutes: 60 });
    for (const body of [{}, { ttlMinutes: 600 }]) {
      const { autoDestroyAt, createdAt } = await get(await create(body));
      expect(Math.round((Date.parse(autoDestroyAt) - Date.parse(createdAt)) / 60_000)).toBe(60);
    }
    simulator.configure({ ttlAboveMax: "refuse" });
    expect((await api("POST /sandbox", { ttlMinutes: 61 })).status).toBe(400);
  });

  test("toolbox traffic puts off the idle stop, and reads do not", async () => {
    const { create, get, toolbox, simulator } = await daytonaRig();
    const [used, read] = [await create(), await create()];
    await simulator.clock.advance(600);
    await toolbox(used, "GET /work-dir");
    await get(read);
    await simulator.clock.advance(400);
    expect([(await get(used)).state, (await get(read)).state]).toEqual(["started", "stopped"]);
    await simulator.clock.advance(7 * 86_400);
    expect((await get(read)).state).toBe("archived");
  });
});
