import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { buffer } from "node:stream/consumers";
import { Beachside, type BoundAdapter } from "beachside";
import { test } from "vitest";
import { localSetup, tempRoot } from "../support/local.js";
import { startSimulator } from "../support/providers.js";
import { TARGETS } from "./targets.js";

const noise = (seed: string, outputLength: number) =>
  createHash("shake256", { outputLength }).update(seed).digest();
const sha256 = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const STDIN = noise("stdin", 150_000);
const TREE = {
  "every-byte.bin": EVERY_BYTE,
  empty: Buffer.alloc(0),
  "café notes/crlf.txt": Buffer.from("\ufeffone\r\ntwo\r\nno newline"),
  "deep/er/noise.bin": noise("file", 300_000),
  "run.sh": Buffer.from(
    "#!/bin/sh\ncat every-byte.bin deep/er/noise.bin\nprintf '\\377\\000' >&2\nexit 3\n",
  ),
};

const project = tempRoot();
for (const [path, bytes] of Object.entries(TREE)) {
  mkdirSync(dirname(join(project, path)), { recursive: true });
  writeFileSync(join(project, path), bytes, { mode: path === "run.sh" ? 0o755 : 0o644 });
}

async function program(adapter: BoundAdapter) {
  await using client = await Beachside.connect(adapter);
  await using box = await client.sandboxes.create();
  await box.uploadDirectory(project, "project");
  const run = { command: ["./run.sh"], cwd: "project" };
  const first = await box.exec(run, { check: false });

  const filter = await box.processes.start({
    command: { kind: "shell", script: "tr '\\000a' 'a\\000' | tee project/swapped.bin" },
    stdin: "pipe",
    output: { mode: "stream", format: "bytes" },
  });
  await filter.write(STDIN.subarray(0, 70_000));
  await filter.write(STDIN.subarray(70_000));
  await filter.closeStdin();
  const streamed: Uint8Array[] = [];
  for await (const { bytes } of filter.output()) streamed.push(bytes);

  await box.suspend();
  await box.resume();
  const { snapshot } = await box.snapshot();
  await box.writeTextFile("project/too-late.txt", "not in the snapshot");
  await using copy = await snapshot.restore({});
  const second = await copy.exec(run, { check: false });
  const back = tempRoot();
  await copy.downloadDirectory("project", back);
  const files = readdirSync(back, { recursive: true, encoding: "utf8" })
    .map((path) => join(back, path))
    .filter((path) => statSync(path).isFile());

  return {
    runs: [first, second].map((ran) => [ran.exitCode, sha256(ran.stdout), [...ran.stderr]]),
    streamed: sha256(Buffer.concat(streamed)),
    read: sha256(await buffer(copy.readFileStream("project/swapped.bin"))),
    tree: Object.fromEntries(files.map((f) => [relative(back, f), sha256(readFileSync(f))])),
  };
}

const swapped = STDIN.map((byte) => (byte === 0 ? 0x61 : byte === 0x61 ? 0 : byte));
const ran = [3, sha256(Buffer.concat([EVERY_BYTE, TREE["deep/er/noise.bin"]])), [255, 0]];
const tree = Object.entries({ ...TREE, "swapped.bin": swapped });
const EXPECTED = {
  runs: [ran, ran],
  streamed: sha256(swapped),
  read: sha256(swapped),
  tree: Object.fromEntries(tree.map(([path, bytes]) => [path, sha256(bytes)])),
};

test(
  "the same program gives the same bytes on every provider",
  { timeout: 600_000 },
  async ({ expect }) => {
    const simulated = TARGETS.map(async ({ name, cloud, config }) => {
      await using simulator = await startSimulator(cloud);
      expect(await program(simulator.adapter(config)), name).toEqual(EXPECTED);
    });
    const local = program(localSetup()).then((got) => expect(got, "local").toEqual(EXPECTED));
    await Promise.all([local, ...simulated]);
  },
);
