import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Image } from "beachside";
import { expect, onTestFinished, test } from "vitest";
import { signPut } from "../../src/adapters/daytona/contexts.js";
import { user } from "../cli/support.js";
import { DAYTONA_DOCUMENTS, trafficChecker } from "../support/openapi.js";
import { connected, failure } from "./support.js";

const LOG = "Step 1/2 : FROM python:3\nStep 2/2 : COPY é.txt /app/\n";

function project() {
  const root = mkdtempSync(join(tmpdir(), "beachside-build-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const write = (name: string, text: string) => writeFileSync(join(root, name), text);
  write("Dockerfile", "FROM python:3\nCOPY é.txt /app/\n");
  write("é.txt", "one");
  return { root, write, source: Image.dockerfile(root) };
}

test("a build's log comes while it runs, whole and once, and a create accepts its image", async () => {
  const { sim, client } = await connected({}, { transitionMs: 600_000 });
  let log = "";
  const built = client.images.build(
    { source: project().source },
    { onOutput: ({ text }) => (log += text) },
  );
  await expect.poll(() => sim.resources().images, { timeout: 60_000 }).toHaveLength(1);
  await sim.clock.advance(600);
  await expect.poll(() => log, { timeout: 60_000 }).toBe("Step 1/2 : FROM python:3\n");
  await sim.clock.advance(600);
  const { prepared } = await built;
  expect(log).toBe(LOG);
  const environment = Image.prepared(prepared);
  expect(await client.sandboxes.checkCreate({ environment })).toEqual({ status: "supported" });
});

test("equal builds share one image, from any client, and a changed file makes another", async () => {
  const { sim, client, connect, requestsOf } = await connected();
  const { source, write } = project();
  const clients = [client, client, await connect()];
  const [first, ...rest] = await Promise.all(clients.map(({ images }) => images.build({ source })));
  expect(rest.map(({ prepared }) => prepared.id)).toEqual([first!.prepared.id, first!.prepared.id]);
  const again = await requestsOf(() => client.images.build({ source: project().source }));
  expect(again.filter((operation) => !operation.startsWith("GET"))).toEqual([]);
  write("é.txt", "two");
  await client.images.build({ source });
  expect(sim.resources().images).toHaveLength(2);
});

test("a build that failed, or has gone inactive, is replaced", async () => {
  const { sim, client } = await connected();
  const { source } = project();
  sim.failNext("build");
  expect(await failure(client.images.build({ source }))).toMatchObject({ effect: "partial" });
  sim.deactivateSnapshot((await client.images.build({ source })).prepared.id);
  const { prepared } = await client.images.build({ source });
  expect(sim.resources().images).toMatchObject([{ id: prepared.id, nativeState: "active" }]);
});

test("a file that .dockerignore hides fails the build, with the reason", async () => {
  const { client } = await connected();
  const { source, write } = project();
  write("Dockerfile", "FROM python:3\nCOPY key /app/\n");
  write("key", "");
  await client.images.build({ source });
  write(".dockerignore", "key");
  expect((await failure(client.images.build({ source }))).message).toContain("key is not in");
});

test("lost replies to the upload and the build make one image, and storage never sees the key", async ({
  skip,
}) => {
  const { sim, client } = await connected();
  sim.inject({ kind: "drop-after", operation: "PUT /:hash/context.tar" });
  sim.inject({ kind: "drop-after", action: "image.build" });
  await client.images.build({ source: project().source }, { onOutput: () => {} });
  expect(sim.requests.filter(({ fault }) => fault)).toHaveLength(2);
  expect(sim.effects.map(({ action }) => action)).toEqual(["image.build"]);
  const uploads = sim.requests.filter(({ url }) => url?.startsWith("/storage/"));
  expect(JSON.stringify(uploads)).not.toContain(sim.apiKey);
  const toApi = sim.requests.filter(({ url }) => url?.startsWith("/api/"));
  expect(trafficChecker(DAYTONA_DOCUMENTS, skip)(toApi).problems).toEqual([]);
});

test("an upload is signed as in the example of S3's documentation", () => {
  const signer = {
    accessKey: "ID",
    secret: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
    region: "us-east-1",
  };
  expect(
    signPut(signer, "/test%24file.text", {
      host: "examplebucket.s3.amazonaws.com",
      date: "Fri, 24 May 2013 00:00:00 GMT",
      "x-amz-date": "20130524T000000Z",
      "x-amz-storage-class": "REDUCED_REDUNDANCY",
      "x-amz-content-sha256": "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072",
    }),
  ).toContain("Signature=98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
});

test("the command line builds an image, and creates from it with an allow list", async () => {
  const { sim, sent } = await connected();
  const me = user({ DAYTONA_API_KEY: sim.apiKey }, ["-p", "daytona", "--endpoint", sim.url]);
  const built = await me.run("build", project().root);
  const id = sim.resources().images[0]?.id;
  expect(built).toMatchObject({ code: 0, stdout: `${id}\n`, stderr: LOG });
  await me.run("create", "--image", id!, "--allow", "b.invalid,a.invalid", "--allow", "c.invalid");
  expect(sent("POST /sandbox")).toMatchObject([
    { snapshot: id, domainAllowList: "a.invalid,b.invalid,c.invalid" },
  ]);
});
