// What Daytona does when it goes wrong, or when an organization is set up differently.
import { Image } from "beachside";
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
  });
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
