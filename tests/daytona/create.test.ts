import { type CreateInput, Image } from "beachside";
import { describe, expect, test } from "vitest";
import { connected, failure, simulate, VM } from "./support.js";

describe("a create is refused, with nothing allocated,", () => {
  const memory = { snapshot: { preserve: "filesystem+memory" } } as const;
  test.each<[CreateInput, string, string]>([
    [{ environment: Image.prepared("no/such") }, "NOT_FOUND", 'no snapshot "no/such"'],
    [{ environment: Image.oci("python") }, "INVALID_ARGUMENT", "fixed tag"],
    [{ environment: Image.oci("python:latest") }, "INVALID_ARGUMENT", "fixed tag"],
    [{ environment: Image.oci("registry:5000/python") }, "INVALID_ARGUMENT", "fixed tag"],
    [{ resources: { vcpus: 2 } }, "UNSUPPORTED", "has 1 vCPU, not the 2"],
    [{ resources: { memoryMiB: 1025 } }, "UNSUPPORTED", "has 1 GiB of memory, not the 2"],
    [{ region: "eu" }, "UNSUPPORTED", 'target "eu"'],
    [{ requirements: memory }, "UNSUPPORTED", "Linux VM"],
    [{ requirements: memory, environment: Image.oci("python:3") }, "UNSUPPORTED", "Linux VM"],
  ])("for %j", async (input, code, message) => {
    const { client, refuses } = await connected();
    await refuses(() => client.sandboxes.create(input), code, message);
  });

  test("when neither the call nor the connection names an image", async () => {
    const { client, refuses } = await connected({ image: undefined });
    await refuses(() => client.sandboxes.create(), "INVALID_ARGUMENT", "No image");
  });

  test("when the image is smaller than the connection's resources", async () => {
    const { client, refuses } = await connected({ resources: { vcpus: 2, memoryMiB: 4096 } });
    await refuses(() => client.sandboxes.create(), "UNSUPPORTED", "vCPU");
    await client.sandboxes.create({ environment: Image.prepared("daytona-medium") });
  });

  test("when the image is in another region", async () => {
    const { client, connect, refuses } = await connected();
    const { prepared } = await client.images.build({ source: Image.oci("python:3") });
    const { sandboxes } = await connect({ target: "eu", image: prepared.id });
    await refuses(() => sandboxes.create(), "UNAVAILABLE", 'not in the region "eu"');
  });

  test("when the image is not Linux", async () => {
    const { connect, amending, refuses } = await simulate();
    const client = await connect({ endpoint: await amending({ sandboxClass: "windows" }) });
    await refuses(() => client.sandboxes.create(), "UNSUPPORTED", '"windows"');
  });

  test("when the image has become inactive since the last create", async () => {
    const { sim, client, refuses } = await connected();
    const { prepared } = await client.images.build({ source: Image.oci("python:3") });
    const create = () => client.sandboxes.create({ environment: Image.prepared(prepared.id) });
    await create();
    sim.deactivateSnapshot(prepared.id);
    await refuses(create, "UNAVAILABLE", "Activate it");
  });

  test.each([
    [400, "INVALID_ARGUMENT"],
    [422, "INVALID_ARGUMENT"],
    [401, "UNAUTHENTICATED"],
    [403, "FORBIDDEN"],
    [404, "NOT_FOUND"],
    [429, "RATE_LIMIT"],
  ])("on a %i, as %s with Daytona's reason", async (status, code) => {
    const { sim, client, refuses } = await connected();
    sim.inject({ kind: "refuse", action: "create", status, message: "Not today" });
    await refuses(() => client.sandboxes.create(), code, "Not today");
  });

  test("over the quota, or with no runner free", async () => {
    const { sim, client, refuses } = await connected({}, { maxSandboxes: 0 });
    await refuses(() => client.sandboxes.create(), "CAPACITY", "400");
    sim.inject({ kind: "refuse", action: "create", status: 400, message: "No available runners" });
    await refuses(() => client.sandboxes.create(), "CAPACITY", "No available runners");
  });

  test("over the rate limit, with the wait that Daytona asks for", async () => {
    const { sim, client, refuses } = await connected();
    sim.inject({ kind: "refuse", action: "create", status: 429, retryAfterSeconds: 42 });
    const error = await refuses(() => client.sandboxes.create(), "RATE_LIMIT", "429");
    expect(error.retryAfterSeconds).toBe(42);
  });

  test("without repeating an env value that Daytona's reason holds", async () => {
    const { sim, client, refuses } = await connected();
    sim.inject({ kind: "refuse", action: "create", status: 400, message: "bad: hunter22" });
    const create = () => client.sandboxes.create({ env: { TOKEN: "hunter22" } });
    await refuses(create, "INVALID_ARGUMENT", "bad: [redacted]");
  });
});

describe("a create", () => {
  test.each([409, 500, 503])("answered %i, with no sandbox found, is unknown", async (status) => {
    const { sim, client, sent } = await connected({}, {}, { reconcileSeconds: 0 });
    sim.inject({ kind: "refuse", action: "create", status });
    const error = await failure(client.sandboxes.create());
    expect(error).toMatchObject({ code: "OUTCOME_UNKNOWN", reference: { operation: "create" } });
    expect(sent("POST /sandbox")).toHaveLength(1);
  });

  test("that failed to start reports the sandbox it left behind", async () => {
    const { sim, client } = await connected();
    sim.failNext("start");
    const error = await failure(client.sandboxes.create());
    expect(sim.requests.find(({ action }) => action === "create")?.status).toBe(400);
    expect(error).toMatchObject({ code: "UNAVAILABLE", effect: "partial" });
    expect(sim.resources().sandboxes).toMatchObject([
      { id: error.outcome?.sandbox?.id, phase: "failed" },
    ]);
    await (await client.sandboxes.get(error.outcome!.sandbox!)).destroy();
    expect(sim.resources().sandboxes).toEqual([]);
  });

  test("with one key, from clients that race, makes one sandbox", async () => {
    const { sim, connect } = await connected();
    const clients = await Promise.all([connect(), connect(), connect()]);
    const boxes = await Promise.all(clients.map(({ sandboxes }) => sandboxes.getOrCreate("one")));
    const ids = sim.resources().sandboxes.map(({ id }) => id);
    expect([...new Set(boxes.map(({ id }) => id))]).toEqual(ids);
  });

  test("needs no read once the event socket is open, but one of an image that is new", async () => {
    const { client, requestsOf } = await connected();
    const plain = () => client.sandboxes.create();
    expect(await requestsOf(plain)).toEqual(["POST /sandbox", "GET /sandbox/:id"]);
    const other = () => client.sandboxes.create({ environment: Image.prepared("daytona-large") });
    const first = await requestsOf(() => Promise.all([other(), other(), other()]));
    expect(first.filter((operation) => operation.includes("snapshots"))).toHaveLength(1);
    // The event is awaited for half a second, which a stalled machine can miss.
    await expect.poll(() => requestsOf(other), { timeout: 60_000 }).toEqual(["POST /sandbox"]);
  });

  test("keeps env values out of the request, the reference and inspect()", async () => {
    const { client, sent } = await connected();
    const box = await client.sandboxes.create({ env: { TOKEN: "hunter22" } });
    const seen = [sent("POST /sandbox"), box.reference, await box.inspect()];
    expect(JSON.stringify(seen)).not.toContain("hunter22");
  });

  test("gives its env to commands alone, and none of it to a snapshot", async () => {
    const { client, connect } = await connected();
    const long = "é".repeat(50_000);
    const env = { TOKEN: "hunter22", LONG: long, LD_PRELOAD: "/none.so", HOME: "/none" };
    const { reference } = await client.sandboxes.create({ env });
    const box = await (await connect()).sandboxes.get(reference);
    const given = (await box.exec(["env"])).stdoutText().split("\n");
    expect(given).toEqual(
      expect.arrayContaining(Object.entries(env).map((pair) => pair.join("="))),
    );
    expect(given.filter((line) => line.includes("SEALED"))).toEqual([]);

    const copy = await (await box.snapshot()).snapshot.restore({ env: { OTHER: "its own" } });
    const look = "env; grep -rs hunter2[2] ~ /tmp /var/tmp/ /proc/self/environ; true";
    const found = (await copy.exec(["sh", "-c", look])).stdoutText();
    expect(found).toContain("OTHER=its own");
    expect(found).not.toMatch(/hunter22|TOKEN|matches/);
  });
});

describe("timers", () => {
  test("of a named lifetime have no idle stop", async () => {
    const { client, sent } = await connected({ lifecycle: { lifetimeSeconds: 900 } });
    const box = await client.sandboxes.create();
    expect(sent("POST /sandbox")).toMatchObject([{ ttlMinutes: 15, autoStopInterval: 0 }]);
    expect((await box.inspect()).idleStop).toBeNull();
  });

  test("are rounded up to minutes, and a call's lifetime wins", async () => {
    const { client, sent } = await connected({ lifecycle: { idleSeconds: 61 } });
    const box = await client.sandboxes.create({ lifecycle: { lifetimeSeconds: 121 } });
    expect(sent("POST /sandbox")).toMatchObject([{ ttlMinutes: 3, autoStopInterval: 2 }]);
    expect((await box.inspect()).idleStop).toEqual({ seconds: 120, action: "stop" });
  });

  test.each([
    [undefined, { seconds: 3600, action: "suspend" }],
    [600, { seconds: 600, action: "stop" }],
  ])("of a VM with idleSeconds %s come to %j", async (idleSeconds, idleStop) => {
    const { client } = await connected({
      image: VM,
      lifecycle: { idleSeconds, lifetimeSeconds: 7200 },
    });
    expect((await (await client.sandboxes.create()).inspect()).idleStop).toEqual(idleStop);
  });

  test("report the organization's maximum lifetime, not the one asked for", async () => {
    const { client } = await connected(
      { lifecycle: { lifetimeSeconds: 900 } },
      { maxTtlMinutes: 5 },
    );
    const { createdAt, expiresAt } = await (await client.sandboxes.create()).inspect();
    expect(Math.round((Date.parse(expiresAt!) - Date.parse(createdAt!)) / 60_000)).toBe(5);
  });

  test("are set afterwards on a warm sandbox that came without a lifetime", async () => {
    const { sim, client, raw } = await connected({}, { warmPoolsStatus: 200 });
    await raw("POST", "/warm-pools", { snapshot: "daytona-small", pool: 1, target: "us" });
    await sim.clock.advance(5);
    await client.sandboxes.create({ lifecycle: { lifetimeSeconds: 120 } });
    expect(sim.effects.slice(-2).map(({ action }) => action)).toEqual(["create", "renew"]);
    await sim.clock.advance(140);
    expect(sim.resources().sandboxes).toEqual([]);
  });
});

test("the list holds only sandboxes that Beachside made, a page at a time", async () => {
  const { sim, client } = await connected({}, { listLagMs: 0 });
  const { sandboxes } = client;
  await sim.outside.create();
  const made = [await sandboxes.create(), await sandboxes.create(), await sandboxes.create()];
  const first = await sandboxes.list({ limit: 2 });
  const rest = await sandboxes.list({ limit: 2, cursor: first.nextCursor });
  expect([first.coverage, rest.nextCursor]).toEqual(["beachside-created", undefined]);
  expect([...first.items, ...rest.items].map(({ id }) => id)).toEqual(made.map(({ id }) => id));
});
