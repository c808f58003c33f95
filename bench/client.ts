// A client's process. Each job checks its result, outside the time that it reports.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import {
  type Account,
  type Box,
  type Connection,
  type Contender,
  FILE_BYTES,
} from "./contenders/contender.js";
import { heap } from "./heap.js";
import { serve } from "./remote.js";

const FILE = "/tmp/bench.bin";
const AT_ONCE = 500;

let contender: Contender;
let connection: Connection;
let box: Box;
const held: Box[] = [];

async function timed<T>(work: () => Promise<T>): Promise<[ms: number, result: T]> {
  const began = performance.now();
  const result = await work();
  return [performance.now() - began, result];
}

async function echo(on: Box, how: "run" | "runLive" = "run"): Promise<void> {
  const word = randomBytes(8).toString("hex");
  assert.equal(await on[how](`echo ${word}`), `${word}\n`);
}

async function assertStored(bytes: Uint8Array): Promise<void> {
  const sum = createHash("sha256").update(bytes).digest("hex");
  assert.equal(await box.run(`sha256sum <${FILE}`), `${sum}  -\n`);
}

const times = <T>(count: number, work: () => Promise<T>): Promise<T[]> =>
  Promise.all(Array.from({ length: count }, work));

const functions = {
  async load(name: string): Promise<number> {
    const file = `./contenders/${name}.js`;
    const [ms, loaded] = await timed(() => import(file) as Promise<Contender>);
    contender = loaded;
    return ms;
  },

  async connect(account: Account): Promise<void> {
    connection = await contender.connect(account);
  },

  /** From nothing to a first result. The sandbox stays, for the jobs below. */
  async create(): Promise<number> {
    const [ms] = await timed(async () => echo((box = await connection.create())));
    return ms;
  },

  destroy: (): Promise<void> => box.destroy(),
  exec: async (): Promise<number> => (await timed(() => echo(box)))[0],
  liveExec: async (): Promise<number> => (await timed(() => echo(box, "runLive")))[0],

  async upload(): Promise<number> {
    const bytes = randomBytes(FILE_BYTES);
    const [ms] = await timed(() => box.upload(FILE, bytes));
    await assertStored(bytes);
    return ms;
  },

  async download(): Promise<number> {
    await box.run(`head -c ${FILE_BYTES} /dev/urandom >${FILE}`);
    const [ms, bytes] = await timed(() => box.download(FILE));
    await assertStored(bytes);
    return ms;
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
