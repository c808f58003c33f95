// Streams 1 GiB on the local adapter, beside `cat` through a pipe into Node, and prints the speed and
// how far the client's resident memory rose. Each way runs in a fresh process, so none inherits a
// grown heap. Hashing is slower than the streams, so checksums are taken in passes of their own.
//
//   npm run bench:streams [-- MiB]
import { execFileSync, spawn } from "node:child_process";
import { createCipheriv, createHash } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside, type SandboxHandle, type SandboxReference } from "beachside";
import { local } from "beachside/local";

const MiB = 1024 * 1024;
const ALLOWED_RISE_MIB = 100;
const SLOW_MIB_PER_SECOND = 32;
const FILE = "stream.bin";

const [size = "1024", ...step] = process.argv.slice(2);
const total = Number(size) * MiB;

type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Each chunk holds its own position, so that one out of place changes the checksum. */
function* noise(): Generator<Uint8Array> {
  const cipher = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16));
  const chunk = cipher.update(Buffer.alloc(64 * 1024));
  for (let made = 0; made < total; made += chunk.length) {
    chunk.writeDoubleBE(made);
    yield chunk;
  }
}

async function checksum(chunks: Chunks): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}

async function count(chunks: Chunks): Promise<number> {
  let bytes = 0;
  for await (const chunk of chunks) bytes += chunk.length;
  return bytes;
}

async function* output(box: SandboxHandle, mibPerSecond?: number): AsyncGenerator<Uint8Array> {
  const stream = { mode: "stream", format: "bytes" } as const;
  const cat = await box.processes.start({ command: ["cat", FILE], output: stream });
  for await (const { bytes } of cat.output()) {
    yield bytes;
    if (mibPerSecond) await sleep((bytes.length / MiB / mibPerSecond) * 1000);
  }
}

/** Each gives the length or the checksum of what arrived. The slow reader holds its writer back. */
const WAYS: Record<string, (box: SandboxHandle, root: string) => Promise<string | number>> = {
  cat: (_, root) => count(spawn("cat", [join(root, FILE)]).stdout),
  "file in": (box) => box.writeFileStream(FILE, noise()),
  "file out": (box) => count(box.readFileStream(FILE)),
  "process output": (box) => count(output(box)),
  "file out, hashed": (box) => checksum(box.readFileStream(FILE)),
  "process output, slow reader, hashed": (box) => checksum(output(box, SLOW_MIB_PER_SECOND)),
};

interface Measurement {
  readonly arrived: string | number | undefined;
  readonly seconds: number;
  readonly riseMiB: number;
}

async function measure(way: string, root: string, reference: string): Promise<Measurement> {
  await using client = await Beachside.connect(local({ root }));
  const box = await client.sandboxes.get(JSON.parse(reference) as SandboxReference);
  await box.fileExists(FILE);
  const before = process.memoryUsage.rss();
  const began = performance.now();
  const arrived = await WAYS[way]?.(box, root);
  const seconds = (performance.now() - began) / 1000;
  // The kernel's high-water mark, which misses no peak as sampling would.
  const riseMiB = (process.resourceUsage().maxRSS * 1024 - before) / MiB;
  return { arrived, seconds, riseMiB };
}

async function compare(root: string): Promise<void> {
  await using client = await Beachside.connect(local({ root }));
  await using box = await client.sandboxes.create();
  const expected = await checksum(noise());
  await writeFile(join(root, FILE), noise());
  let catSeconds: number | undefined;
  const script = [...process.execArgv, ...process.argv.slice(1, 2), size];
  for (const way of Object.keys(WAYS)) {
    const args = [...script, way, root, JSON.stringify(box.reference)];
    const printed = execFileSync(process.execPath, args, { encoding: "utf8" });
    const { seconds, riseMiB, arrived } = JSON.parse(printed) as Measurement;
    const isWhole = arrived === total || arrived === expected;
    const share = ((catSeconds ??= seconds) / seconds).toFixed(2);
    const speed = (total / MiB / seconds).toFixed(0);
    console.log(
      `${way}: ${size} MiB at ${speed} MiB/s (${share} of cat), memory +${riseMiB.toFixed(0)} MiB, ${isWhole ? "whole" : "WRONG"}`,
    );
    if (!isWhole || riseMiB >= ALLOWED_RISE_MIB) process.exitCode = 1;
  }
}

if (step.length > 0) {
  console.log(JSON.stringify(await measure(...(step as [string, string, string]))));
} else {
  const root = await mkdtemp(join(tmpdir(), "beachside-bench-"));
  await compare(root).finally(() => rm(root, { recursive: true, force: true }));
}
