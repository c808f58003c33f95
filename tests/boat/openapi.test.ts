import { expect, test } from "vitest";
import { BOAT_DOCUMENTS, trafficChecker } from "../support/openapi.js";
import { connected, failure, sh } from "./support.js";

test("every request the adapter makes, and every reply, fits Boat's OpenAPI document", async ({
  skip,
}) => {
  const check = trafficChecker(BOAT_DOCUMENTS, skip);
  const config = { environment: "default", resources: { vcpus: 2 } };
  // Only without Python does large output come back as a download.
  const { sim, client } = await connected(
    { organization: true, hidePrograms: ["python3"] },
    config,
  );
  const input = { labels: { a: "b" }, env: { A: "b" }, requirements: { snapshot: {} } };
  const box = await client.sandboxes.create(input, { idempotencyKey: "key" });
  await box.exec({ ...sh("head -c 2000000 /dev/zero"), maxOutputBytes: 2e6 });
  await box.writeFile("medium", new Uint8Array(500_000));
  await box.writeFile("large", new Uint8Array(2e6), { maxBytes: 2e6 });
  await box.preview(3000);
  await box.renew();
  await box.suspend();
  await box.resume();
  const { snapshot } = await box.snapshot();
  await snapshot.restore({});
  await client.snapshots.list();
  await client.sandboxes.list({ cursor: (await client.sandboxes.list({ limit: 1 })).nextCursor });
  await snapshot.delete();
  await sim.outside.stop(box.id);
  await failure(box.exec(["true"]));
  await box.destroy();

  // A signed URL belongs to the sandbox's machine, which the document does not describe.
  expect(check(sim.requests.filter(({ operation }) => operation !== "PUT /files"))).toEqual({
    problems: [],
    operations: [
      "DELETE /sandboxes/:id",
      "DELETE /saved-snapshots/:name",
      "GET /deletion-operations/:id",
      "GET /me",
      "GET /sandboxes",
      "GET /sandboxes/:id",
      "GET /sandboxes/:id/artifacts",
      "GET /saved-snapshots",
      "GET /saved-snapshots/:name",
      "PATCH /sandboxes/:id",
      "POST /sandboxes",
      "POST /sandboxes/:id/commands",
      "POST /sandboxes/:id/files/upload-url",
      "POST /sandboxes/:id/host",
      "POST /sandboxes/:id/resume",
      "POST /sandboxes/:id/stop",
      "POST /saved-snapshots",
      "PUT /sandboxes/:id/files",
    ],
  });
});
