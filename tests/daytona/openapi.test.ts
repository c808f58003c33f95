import { Image } from "beachside";
import { expect, test } from "vitest";
import { DAYTONA_DOCUMENTS, trafficChecker } from "../support/openapi.js";
import { connected, VM } from "./support.js";

test("every request the adapter makes, and its reply, fits Daytona's OpenAPI documents", async ({
  skip,
}) => {
  const check = trafficChecker(DAYTONA_DOCUMENTS, skip);
  const { sim, client } = await connected({ network: "internet" });
  const { sandboxes, snapshots, volumes, images } = client;

  const volume = await volumes.create({ name: "data" });
  const box = await sandboxes.create({
    environment: Image.oci("python:3.12-slim"),
    resources: { vcpus: 2, memoryMiB: 2048 },
    env: { A: "1" },
    labels: { job: "openapi" },
    mounts: [volume.at("/mnt/data", { subpath: "part" })],
  });
  const maxBytes = 4 * 1024 * 1024;
  await box.writeFile("big", new Uint8Array(maxBytes), { maxBytes });
  await box.readFile("big", { maxBytes });
  await box.renew({ forSeconds: 3600 });
  await box.preview(3000);
  const { snapshot } = await box.snapshot();
  const vm = await sandboxes.create({ environment: Image.prepared(VM) });
  await vm.snapshot({ preserve: "filesystem+memory" });
  await vm.suspend();
  await Promise.all([sandboxes.list(), snapshots.list(), volumes.list(), images.list()]);
  await box.destroy({ storage: "allow-unconfirmed" });
  await snapshot.delete();
  await volume.delete();

  // The published documents leave the route to a guest's ports out.
  const { problems, operations } = check(
    sim.requests.filter(({ operation }) => !operation.includes("/proxy/")),
  );
  expect({ problems, operations: operations.filter((name) => !name.includes("/files/")) }).toEqual({
    problems: [],
    operations: [
      "DELETE /sandbox/:id",
      "DELETE /snapshots/:id",
      "DELETE /volumes/:id",
      "GET /api-keys/current",
      "GET /organizations/:id",
      "GET /regions",
      "GET /sandbox",
      "GET /sandbox/:id",
      "GET /sandbox/:id/ports/:port/preview-url",
      "GET /snapshots",
      "GET /snapshots/:id",
      "GET /volumes",
      "GET /volumes/:id",
      "GET /warm-pools",
      "POST /process/execute",
      "POST /sandbox",
      "POST /sandbox/:id/autodelete/:minutes",
      "POST /sandbox/:id/autostop/:minutes",
      "POST /sandbox/:id/pause",
      "POST /sandbox/:id/snapshot",
      "POST /sandbox/:id/start",
      "POST /sandbox/:id/stop",
      "POST /sandbox/:id/ttl/:minutes",
      "POST /snapshots",
      "POST /volumes",
      "PUT /sandbox/:id/labels",
    ],
  });
});
