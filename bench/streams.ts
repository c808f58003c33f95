// Streams 1 GiB three ways on the local adapter, checks each checksum, and prints how far the
// client's resident memory rose. Each way runs in a fresh process, so none inherits a grown heap.
//
//   npm run bench:streams [-- MiB]
import { execFileSync } from "node:child_process";
import { createCipheriv, createHash } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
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

/** Bytes that never repeat, so that a piece out of place changes the checksum. */
async function* noise(): AsyncGenerator<Uint8Array> {
  const cipher = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16));
  const zeros = Buffer.alloc(64 * 1024);
  for (let made = 0; made < total; made += zeros.length) yield cipher.update(zeros);
}

async function checksum(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}

/** The writer is many times faster than this, so the log fills and has to hold it back. */
async function* slowOutput(box: SandboxHandle): AsyncGenerator<Uint8Array> {
  const output = { mode: "stream", format: "bytes" } as const;
  const cat = await box.processes.start({ command: ["cat", FILE], output });
  for await (const { bytes } of cat.output()) {
    yield bytes;
    await sleep((bytes.length / MiB / SLOW_MIB_PER_SECOND) * 1000);
  }
}

/** Each gives the checksum of what arrived, unless it arrived in the sandbox. */
const WAYS: Record<string, (box: SandboxHandle) => Promise<string | undefined>> = {
  "file in": (box) => box.writeFileStream(FILE, noise()).then(() => undefined),
  "file out": (box) => checksum(box.readFileStream(FILE)),
  "process output, slow consumer": (box) => checksum(slowOutput(box)),
};

interface Measurement {
  readonly checksum?: string | undefined;
  readonly seconds: number;
  readonly riseMiB: number;
}

async function measure(way: string, root: string, reference: string): Promise<Measurement> {
  await using client = await Beachside.connect(local({ root }));
  const box = await client.sandboxes.get(JSON.parse(reference) as SandboxReference);
  const before = process.memoryUsage.rss();
  const began = performance.now();
  const arrived = await WAYS[way]?.(box);
  const seconds = (performance.now() - began) / 1000;
  // The kernel's high-water mark, which misses no peak as sampling would.
  const riseMiB = (process.resourceUsage().maxRSS * 1024 - before) / MiB;
  return { checksum: arrived, seconds, riseMiB };
}

async function compare(root: string): Promise<void> {
  await using client = await Beachside.connect(local({ root }));
  await using box = await client.sandboxes.create();
  const expected = await checksum(noise());
  const script = [...process.execArgv, ...process.argv.slice(1, 2), size];
  for (const way of Object.keys(WAYS)) {
    const args = [...script, way, root, JSON.stringify(box.reference)];
    const printed = execFileSync(process.execPath, args, { encoding: "utf8" });
    const { seconds, riseMiB, ...result } = JSON.parse(printed) as Measurement;
    const arrived = result.checksum ?? (await box.exec(["sha256sum", FILE])).stdoutText(64);
    const isWhole = arrived.startsWith(expected);
    const speed = (total / MiB / seconds).toFixed(0);
    console.log(
      `${way}: ${size} MiB at ${speed} MiB/s, memory +${riseMiB.toFixed(0)} MiB, checksum ${isWhole ? "right" : "WRONG"}`,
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
