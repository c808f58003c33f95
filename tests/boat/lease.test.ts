import { expect, test } from "vitest";
import { call, connected, sessionOn } from "./support.js";

test("a deadline that another client named is kept, however the first goes on using it", async () => {
  const { sim, client, connect } = await connected();
  const box = await client.sandboxes.create();
  await (await (await connect()).sandboxes.get(box.id)).renew({ forSeconds: 900 });
  await sim.clock.advance(600);
  await box.exec(["true"]);
  await sim.clock.advance(301);
  expect((await box.inspect()).state).toBe("archived");
});

test("a sandbox as the first release left it has no lease, and resumes with its lifetime", async () => {
  const { sim, client, raw } = await connected();
  const labels = { "beachside.managed": "1", "beachside.lifetime": "1200" };
  const { id } = (await raw("POST /sandboxes", { labels, ttlSeconds: 60 })).sandbox;
  await sim.clock.advance(61);
  await (await client.sandboxes.get(id)).resume();
  expect((await raw(`GET /sandboxes/${id}`)).sandbox.ttlSeconds).toBe(1200);
  const { sandboxes } = await sessionOn(sim.adapter());
  expect((await sandboxes.get(id, call))?.lease).toBeUndefined();
});
