// Streams 1 GiB on the local adapter, beside `cat` through a pipe into Node, and prints the speed and
// how far the client's resident memory rose. Each way runs in a fresh process, so none inherits a
// grown heap. Hashing is slower than the streams, so checksums are taken in passes of their own.
//
//   npm run bench:streams [-- MiB]
import { execFileSync, spawn } from "node:child_process";
import { createCipheriv, createHash } from "node:crypto";
import { mkdtemp, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside, type SandboxHandle, type SandboxReference } from "beachside";
import { local } from "beachside/local";
import { quantile } from "./table.js";

const MiB = 1024 * 1024;
const ALLOWED_RISE_MIB = 100;
const SLOW_MIB_PER_SECOND = 32;
const FILE = "stream.bin";
const COPY = "copy.bin";
const WARM_ROUNDS = 5;

const [size = "1024", ...step] = process.argv.slice(2);
const total = Number(size) * MiB;

type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

const median = (samples: number[]): number => quantile(samples, 0.5);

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

/** Gives the length or the checksum of what arrived. */
type Way = (box: SandboxHandle, root: string) => Promise<string | number>;

const TIMED: Record<string, Way> = {
  cat: (_, root) => count(spawn("cat", [join(root, FILE)]).stdout),
  async "dd into a file"(_, root) {
    execFileSync("dd", [`if=${FILE}`, `of=${COPY}`, "bs=1048576"], { cwd: root, stdio: "ignore" });
    return (await stat(join(root, COPY))).size;
  },
  "file in": (box) => box.writeFileStream(FILE, noise()),
  "file out": (box) => count(box.readFileStream(FILE)),
  "process output": (box) => count(output(box)),
};
/** The slow reader holds its writer back. */
const HASHED: Record<string, Way> = {
  "file out, hashed": (box) => checksum(box.readFileStream(FILE)),
  "process output, slow reader, hashed": (box) => checksum(output(box, SLOW_MIB_PER_SECOND)),
};
const WAYS = { ...TIMED, ...HASHED };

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

/** A virtual machine can take longer to get a page from its host than to fill it. */
function warmPages(root: string): void {
  const script = `dd if=/dev/zero of=warm bs=1048576 count=${2 * Number(size)}; rm warm`;
  execFileSync("sh", ["-c", script], { cwd: root, stdio: "ignore" });
}

async function compare(root: string): Promise<void> {
  await using client = await Beachside.connect(local({ root }));
  await using box = await client.sandboxes.create();
  const expected = await checksum(noise());
  await writeFile(join(root, FILE), noise());
  const script = [...process.execArgv, ...process.argv.slice(1, 2), size];
  const run = (way: string, round: number): Measurement => {
    if (round > 0) warmPages(root);
    const args = [...script, way, root, JSON.stringify(box.reference)];
    return JSON.parse(execFileSync(process.execPath, args, { encoding: "utf8" })) as Measurement;
  };
  const rounds: Record<string, Measurement>[] = [];
  for (let round = 0; round <= WARM_ROUNDS; round += 1) {
    await Promise.all([rm(join(root, COPY), { force: true }), box.removeFile(FILE)]);
    const ways = Object.keys(round === WARM_ROUNDS ? WAYS : TIMED);
    rounds.push(Object.fromEntries(ways.map((way) => [way, run(way, round)])));
  }

  for (const way of Object.keys(WAYS)) {
    const taken = rounds.flatMap(({ [way]: own, cat }) =>
      own && cat ? { ...own, share: cat.seconds / own.seconds } : [],
    );
    const speedOf = (some: typeof taken): string => {
      const speed = total / MiB / median(some.map(({ seconds }) => seconds));
      return `${speed.toFixed(0)} MiB/s (${median(some.map(({ share }) => share)).toFixed(2)} of cat)`;
    };
    const speeds = [taken.slice(0, 1), taken.slice(1)].filter((some) => some.length).map(speedOf);
    const rise = Math.max(...taken.map(({ riseMiB }) => riseMiB));
    const isWhole = taken.every(({ arrived }) => arrived === total || arrived === expected);
    const verdict = `memory +${rise.toFixed(0)} MiB, ${isWhole ? "whole" : "WRONG"}`;
    console.log(`${way}: ${size} MiB at ${speeds.join(", and with warm pages ")}, ${verdict}`);
    if (!isWhole || rise >= ALLOWED_RISE_MIB) process.exitCode = 1;
  }
}

if (step.length > 0) {
  console.log(JSON.stringify(await measure(...(step as [string, string, string]))));
} else {
  const root = await mkdtemp(join(tmpdir(), "beachside-bench-"));
  await compare(root).finally(() => rm(root, { recursive: true, force: true }));
}
