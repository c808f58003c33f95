import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { failure, sh, until } from "../fleets/support.js";
import { connected, HOUR } from "./support.js";

const MiB = 2 ** 20;
const lifecycle = { lifetimeSeconds: HOUR };
/** No two blocks alike, so that a piece in the wrong place shows. */
const contents = (length: number) => createHash("shake256", { outputLength: length }).digest();

test("commands share one channel, and the API key never reaches envd", async () => {
  const { sim, client, sent } = await connected({ recordBodies: true });
  const box = await client.sandboxes.create({ lifecycle });
  for (const word of ["one", "two"])
    expect((await box.exec(["echo", word])).stdoutText()).toBe(`${word}\n`);
  const toEnvd = sim.requests.filter(({ operation }) => operation.includes("process.Process"));
  expect([toEnvd.length > 0, sent("exec")]).toEqual([true, []]);
  expect(JSON.stringify(toEnvd)).not.toContain(sim.apiKey);
});

test.for(["0.6.13", "0.3.0"])(
  "large files go round the channel, with envd %s",
  async (envdVersion) => {
    const { client, sent } = await connected({ envdVersion });
    const box = await client.sandboxes.create({ lifecycle });
    const bytes = contents(9 * MiB + 5);
    await box.writeFile("big", bytes);
    expect(bytes.equals(await box.readFile("big"))).toBe(true);
    const part = await box.readFile("big", { offset: 7, length: MiB });
    expect(bytes.subarray(7, 7 + MiB).equals(part)).toBe(true);
    expect(sent("upload").length).toBeGreaterThan(0);
    expect(sent("download").map(({ status }) => status)).toEqual([206, 206, 206]);
    await until(async () => (await box.exec(sh("find /tmp/ -name 'open-*'"))).stdoutText() === "");
  },
);

test("a stream stays on its file when the name is given to another, or its download fails", async () => {
  const { sim, client, sent } = await connected();
  const box = await client.sandboxes.create({ lifecycle });
  const bytes = contents(MiB);
  for (const fails of [false, true]) {
    await box.writeFile("file", bytes, { overwrite: true });
    if (fails) sim.inject({ operation: "GET /files", kind: "garble" });
    const chunks: Uint8Array[] = [];
    for await (const chunk of box.readFileStream("file"))
      if (chunks.push(chunk) === 1) await box.exec(sh("head -c 2M /dev/zero >new; mv new file"));
    expect(bytes.equals(Buffer.concat(chunks))).toBe(true);
  }
  expect(sent("download").map(({ fault }) => fault)).toEqual([undefined, "garble"]);
});

test("env reaches neither E2B nor a copy, and its loss at a reboot stops commands", async () => {
  const { sim, client, rest } = await connected({ recordBodies: true });
  const box = await client.sandboxes.create({ env: { TOKEN: "s3cret-value" }, lifecycle });
  expect(JSON.stringify(sim.requests)).not.toContain("s3cret-value");
  const printed = (await box.exec(["env"])).stdoutText();
  expect([printed.includes("TOKEN=s3cret-value"), printed.includes("bs_")]).toEqual([true, false]);

  const foreign = await rest("POST /v2/sandboxes", {
    templateID: "base",
    envVars: { TOKEN: "theirs" },
  });
  const { snapshotID } = (await rest(`POST /sandboxes/${foreign.body.sandboxID}/snapshots`, {}))
    .body;
  const theirs = (await client.snapshots.list()).items.find(({ id }) => id === snapshotID);
  const origins = [(await box.snapshot()).snapshot, await client.snapshots.get(theirs!.reference)];
  for (const origin of origins)
    expect((await (await origin.restore({})).exec(["env"])).stdoutText()).not.toContain("TOKEN");

  await rest(`POST /sandboxes/${box.id}/pause`, { memory: false });
  expect((await box.inspect()).state).toBe("archived");
  await box.resume();
  expect(await failure(box.exec(["true"]))).toMatchObject({ code: "CONFLICT", effect: "none" });
});
