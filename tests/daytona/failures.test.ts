// What Daytona does when it goes wrong, or when an organization is set up differently.
import { Beachside, Image, type RecoveryReference } from "beachside";
import { describe, expect, test } from "vitest";
import { connected, failure, listen } from "./support.js";

const source = Image.oci("python:3.12-slim");

describe("a deletion that fails", () => {
  test.each([
    ["the event socket", {}],
    ["a list that lags", { eventSocket: false, listLagMs: 500 }],
  ])("is learnt from %s, and never reported as done", async (_, switches) => {
    const { sim, client } = await connected({}, switches);
    const box = await client.sandboxes.create();
    sim.failNext("delete");
    const error = await failure(box.destroy());
    expect(error.message).toContain("could not remove");
    expect([error.code, (await box.inspect()).state]).toEqual(["UNAVAILABLE", "failed"]);
    expect((await failure(box.destroy())).message).toContain("Daytona's support");
    expect(sim.resources().sandboxes).toMatchObject([{ id: box.id, phase: "failed" }]);
    expect((await failure(box.resume())).message).toContain("its deletion");

    await sim.outside.remove(box.id);
    await expect
      .poll(async () => (await box.inspect()).state, { timeout: 60_000, interval: 200 })
      .toBe("deleted");
  });

  test("is found by a client that only joined another's deletion", async () => {
    const { sim, client, raw } = await connected({}, { listLagMs: 0 });
    const box = await client.sandboxes.create();
    const release = sim.outside.hold();
    sim.failNext("delete");
    await raw("DELETE", `/sandbox/${box.id}`);
    expect((await box.inspect()).state).toBe("deleting");
    const destroying = failure(box.destroy());
    release();
    expect((await destroying).message).toContain("Daytona's support");
  });

  test("is found by a client that recovers the destroy", async () => {
    const { sim, client: other } = await connected({}, { listLagMs: 0 });
    const saved: RecoveryReference[] = [];
    await using client = await Beachside.connect(sim.adapter(), {
      onReference: (reference) => void saved.push(reference),
    });
    const box = await client.sandboxes.create();
    sim.failNext("delete");
    await failure(box.destroy());
    const beforeSending = saved.find(({ operation }) => operation === "destroy")!;
    const { message } = await failure((await other.recover(beforeSending)).wait());
    expect(message).toContain("could not remove");
  });
});

test("a deletion is confirmed by the event socket, with no read", async () => {
  const { sim, client, requestsOf } = await connected();
  const destroyOne = async () => {
    const box = await client.sandboxes.create();
    return requestsOf(() => box.destroy());
  };
  // An event is awaited for only a few seconds, which a stalled machine can miss.
  await expect.poll(destroyOne, { timeout: 60_000 }).toEqual(["DELETE /sandbox/:id"]);
  expect(sim.resources().sandboxes).toEqual([]);
});

test("a sandbox that had already failed is destroyed, although Daytona keeps its row", async () => {
  const { sim, client, raw } = await connected({}, { listLagMs: 0 });
  const box = await client.sandboxes.create();
  await sim.outside.fail(box.id);
  await box.destroy();
  expect((await raw("GET", "/sandbox?includeErroredDeleted=true")).items).toHaveLength(1);
});

describe("a 404 that is not about the sandbox does not end its handle:", () => {
  test("a route that is switched off", async () => {
    const { sim, client } = await connected({}, {}, { reconcileSeconds: 0 });
    const box = await client.sandboxes.create();
    const message = `Cannot GET /api/sandbox/${box.id}`;
    sim.inject({ kind: "refuse", action: "read", status: 404, message, times: Infinity });
    expect((await failure(box.inspect())).code).toBe("UNAVAILABLE");
    expect(box.state).toBe("running");
  });

  test("a page from something in front of the API", async () => {
    const { client, connect, raw } = await connected();
    const { reference } = await client.sandboxes.create();
    let pages = 0;
    const { url } = await listen((request, response) => {
      if (pages-- > 0) response.writeHead(404).end("<h1>Not Found</h1>");
      else void raw("GET", request.url!).then((body) => response.end(JSON.stringify(body)));
    });
    const box = await (await connect({ endpoint: url })).sandboxes.get(reference);
    pages = 3;
    expect((await box.inspect()).state).toBe("running");
  });
});

test.each(["paginated", "for-runner", ".."])("the id %j reaches no other route", async (id) => {
  const { sim, client, refuses } = await connected();
  const { reference } = await client.sandboxes.create();
  sim.clearRecords();
  await refuses(() => client.sandboxes.get({ ...reference, id }), "NOT_FOUND", "not exist");
  expect(sim.requests).toEqual([]);
});

test("an image can be deleted where warm pools are off", async () => {
  const { sim, client } = await connected();
  await client.images.delete((await client.images.build({ source })).reference);
  expect(sim.requests.find(({ url }) => url === "/api/warm-pools")?.status).toBe(404);
  expect(sim.resources().images).toEqual([]);
});

test("a size above the organization's cap is CAPACITY", async () => {
  const { client, refuses } = await connected();
  const build = () => client.images.build({ source, resources: { vcpus: 64 } });
  await refuses(build, "CAPACITY", "exceeds maximum");
});

test("a region for ephemeral sandboxes names the setting, which works and keeps nothing", async () => {
  const { sim, client, connect, refuses } = await connected({}, { ephemeralOnly: true });
  await refuses(() => client.sandboxes.create(), "UNSUPPORTED", /ephemeral: true.*deleted/);
  const box = await (await connect({ ephemeral: true })).sandboxes.create();
  await refuses(() => box.suspend(), "UNSUPPORTED", /suspend/);
  await refuses(() => box.snapshot(), "UNAVAILABLE", "ephemeral");
  for (let turn = 0; turn < 3; turn++) {
    await sim.clock.advance(600);
    await box.exec(["true"]);
  }
  await sim.clock.advance(920);
  expect(sim.resources().sandboxes).toEqual([]);
});

describe("the toolbox proxy's passing refusal is outwaited:", () => {
  test("a denial that it holds on to for five seconds", async () => {
    const { sim, client } = await connected();
    const box = await client.sandboxes.create();
    sim.failNext("access-check");
    expect((await box.exec(["echo", "ran"])).stdoutText()).toBe("ran\n");
    expect(sim.requests.some(({ status }) => status === 401)).toBe(true);
  });

  test.each([
    [400, "failed to get runner info"],
    [400, "failed to get sandbox public status"],
    [401, "Bearer token validation error"],
  ])("%i %s", async (status, message) => {
    const { sim, client } = await connected();
    const box = await client.sandboxes.create();
    sim.inject({ kind: "refuse", action: "exec", status, message, times: 2 });
    expect((await box.exec(["echo", "ran"])).stdoutText()).toBe("ran\n");
    expect(sim.requests.filter(({ fault }) => fault)).toHaveLength(2);
  });
});

describe("a start that fails", () => {
  async function failedBy(stage: "start" | "start:disk-full" | "start:timeout", holdSeconds = 30) {
    const rig = await connected({}, { holdSeconds, transitionMs: 100 });
    const box = await rig.client.sandboxes.create();
    await box.suspend();
    rig.sim.failNext(stage);
    return { ...rig, box, error: await failure(box.resume()) };
  }

  test.each([30, 0])("on a full disk says so, and is recovered (held %i s)", async (hold) => {
    const { sim, box, error } = await failedBy("start:disk-full", hold);
    expect([error.code, box.state]).toEqual(["UNAVAILABLE", "failed"]);
    expect(error.effect).not.toBe("none");
    expect(error.message).toContain("disk quota exceeded");
    expect(await box.resume()).toEqual({ state: "running", execution: "fresh" });
    expect(sim.resources().sandboxes).toMatchObject([{ phase: "running" }]);
  });

  test.each([
    ["start:timeout", "backup"],
    ["start", "cannot recover"],
  ] as const)("by %s is not recovered", async (stage, message) => {
    const { box, refuses } = await failedBy(stage);
    await refuses(() => box.resume(), "CONFLICT", message);
  });
});
