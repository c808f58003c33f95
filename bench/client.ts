// A client's process. Each job checks its result, outside the time that it reports.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Account,
  type Box,
  type Connection,
  type Contender,
  FILE_BYTES,
} from "./contenders/contender.js";
import { heap } from "./heap.js";
import { serve } from "./remote.js";
import { timed } from "./timed.js";

const FILE = "/tmp/bench.bin";
const AT_ONCE = 500;

let contender: Contender;
let connection: Connection;
let box: Box;
const held: Box[] = [];

async function echo(on: Box, how: "run" | "runLive" = "run"): Promise<void> {
  const word = randomBytes(8).toString("hex");
  assert.equal(await on[how](`echo ${word}`), `${word}\n`);
}

async function assertStored(bytes: Uint8Array): Promise<void> {
  const sum = createHash("sha256").update(bytes).digest("hex");
  assert.equal(await box.run(`sha256sum <${FILE}`), `${sum}  -\n`);
}

/** Not written in the `import()`, where the bundler would take it for a pattern. */
const fileOf = (name: string): string => `./contenders/${name}.js`;

const times = <T>(count: number, work: () => Promise<T>): Promise<T[]> =>
  Promise.all(Array.from({ length: count }, work));

const functions = {
  load: (name: string): Promise<number> =>
    timed(async () => (contender = (await import(fileOf(name))) as Contender)),

  async connect(account: Account): Promise<void> {
    connection = await contender.connect(account);
  },

  /** From nothing to a first result. The sandbox stays, for the jobs below. */
  create: (): Promise<number> => timed(async () => echo((box = await connection.create()))),
  destroy: (): Promise<void> => box.destroy(),
  exec: (): Promise<number> => timed(() => echo(box)),
  liveExec: (): Promise<number> => timed(() => echo(box, "runLive")),

  upload(): Promise<number> {
    const bytes = randomBytes(FILE_BYTES);
    return timed(
      () => box.upload(FILE, bytes),
      () => assertStored(bytes),
    );
  },

  async download(pauseMs = 0): Promise<number> {
    await box.run(`head -c ${FILE_BYTES} /dev/urandom >${FILE}`);
    await sleep(pauseMs);
    return timed(() => box.download(FILE), assertStored);
  },

  /** Creates sandboxes, `atOnce` at a time, until it holds `count`. */
  async hold(count: number, atOnce = AT_ONCE): Promise<void> {
    while (held.length < count)
      held.push(...(await times(Math.min(atOnce, count - held.length), () => connection.create())));
  },

  async destroyHeld(): Promise<void> {
    await Promise.all(held.splice(0).map((each) => each.destroy()));
  },

  /** Since the process began. */
  usage(): { cpuMs: number; peakMiB: number } {
    const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
    return { cpuMs: (userCPUTime + systemCPUTime) / 1000, peakMiB: maxRSS / 1024 };
  },

  heap,
};

export type ClientFunctions = typeof functions;
serve(functions);
process.on("disconnect", () => void connection?.close());
