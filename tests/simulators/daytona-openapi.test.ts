import { expect, test } from "vitest";
import { DAYTONA_DOCUMENTS, trafficChecker } from "../support/openapi.js";
import { daytonaRig, form } from "./daytona-rig.js";

test("the simulator's replies fit Daytona's OpenAPI documents", async ({ skip }) => {
  const check = trafficChecker(DAYTONA_DOCUMENTS, skip);
  const { api, create, exec, toolbox, settle, simulator } = await daytonaRig({
    recordBodies: true,
    warmPoolsStatus: 200,
  });
  const volume = (await api("POST /volumes", { name: "v" })).body.id;
  const image = (await api("POST /snapshots", { name: "i", imageName: "a:1" })).body.id;
  await settle();
  const pool = (await api("POST /warm-pools", { snapshot: "i", pool: 1 })).body.id;
  await create({ buildInfo: { dockerfileContent: "FROM a:1" } });
  const volumes = [{ volumeId: volume, mountPath: "/data" }];
  const id = await create({ snapshot: "daytona-vm-small", ttlMinutes: 9, volumes });
  const { organizationId } = (await api("GET /api-keys/current")).body;

  await exec(id, "true");
  await toolbox(id, "POST /files/upload-v2?path=f", form({ file: Buffer.from("x") }));
  await toolbox(id, "GET /files/download?path=missing");
  await toolbox(id, "GET /user-home-dir");
  await api(`PUT /sandbox/${id}/labels`, { labels: { a: "b" } });
  await api(`POST /sandbox/${id}/snapshot`, { name: "s", includeMemory: true });
  const posts = ["ttl/9", "autoarchive/9", "pause", "start", "stop", "archive"];
  for (const line of [
    "GET /regions",
    `GET /organizations/${organizationId}`,
    `GET /organizations/${organizationId}/available-sandbox-classes`,
    "GET /sandbox?limit=1&states=started&states=stopped",
    `GET /sandbox/${id}/ports/80/preview-url`,
    `GET /sandbox/${id}/toolbox-proxy-url`,
    "GET /snapshots",
    "GET /volumes",
    "GET /volumes/by-name/v",
    "GET /warm-pools",
    ...posts.map((verb) => `POST /sandbox/${id}/${verb}`),
    `DELETE /sandbox/${id}`,
    `DELETE /warm-pools/${pool}`,
    `DELETE /snapshots/${image}`,
    `DELETE /volumes/${volume}`,
  ]) {
    await settle();
    expect([line, (await api(line)).status < 300]).toEqual([line, true]);
  }
  expect(check(simulator.requests).problems).toEqual([]);
});

test("the traffic check reports requests and replies that do not fit", async ({ skip }) => {
  const check = trafficChecker(DAYTONA_DOCUMENTS, skip);
  const { api, simulator } = await daytonaRig({ recordBodies: true });
  await api("POST /sandbox", { ttl: 5, cpu: "two" });
  await api("GET /sandbox?limit=many&colour=red");
  await api("GET /nowhere");
  await api("GET /regions");
  simulator.requests.at(-1)!.reply!.body = "{}";
  expect(check(simulator.requests).problems).toEqual([
    "GET /api/nowhere request: unknown operation",
    "GET /regions reply 200: body must be array",
    "GET /sandbox request: limit must be number",
    "GET /sandbox request: unknown query parameter colour",
    "POST /sandbox request: body/cpu must be integer",
    "POST /sandbox request: unknown field ttl",
  ]);
});
