// What `map` costs over many tasks.
import assert from "node:assert/strict";
import { cpus } from "node:os";
import type { FanOutFunctions } from "../fan-out.js";
import { startRemote } from "../remote.js";
import type { Stage } from "../stage.js";
import { compared, figure, type Row } from "../table.js";
import { inTurn } from "./sampling.js";

/** `TASKS=20 npm run bench -- map` gives a quick look. The heap is followed over ten times as many. */
const TASKS = Number(process.env.TASKS) || 1000;
/** A sixtieth of what one sandbox's handle takes. */
const FLAT_BYTES_PER_TASK = 100;

const written = (count: number): string => count.toLocaleString("en");

/** The whole machine's, since the simulator and its guests are many processes. */
const busyMs = (): number =>
  cpus().reduce((sum, { times }) => sum + times.user + times.sys + times.irq, 0);

/** One sample each, which is already the sum of a thousand tasks. */
async function beside(stage: Stage, tasks: string, runs: boolean): Promise<Row[]> {
  const cpu = { beachside: "", sdk: "" };
  const samples = await inTurn(1, async (name) => {
    await using client = startRemote<FanOutFunctions>(stage.script("fan-out"));
    await client.call("connect", stage.account);
    const before = busyMs();
    const ms = await client.call(name === "beachside" ? "map" : "floor", TASKS, runs);
    cpu[name] = `${figure((busyMs() - before) / TASKS)} ms`;
    assert.equal(await stage.provider.call("sandboxes"), 0);
    return ms;
  });
  const measure = `\`map\` over ${written(TASKS)} ${tasks}, 50 at once, to the simulator's floor`;
  return [compared(measure, samples, "ms", 1.1), { measure: "The machine's CPU for each", ...cpu }];
}

export const map = (stage: Stage): Promise<Row[]> => beside(stage, "commands", true);

/** Simulated guests share the client's cores. This leaves them out, and so times `map` alone. */
export const emptyMap = (stage: Stage): Promise<Row[]> => beside(stage, "empty tasks", false);

export async function mapHeap(stage: Stage): Promise<Row[]> {
  await using client = startRemote<FanOutFunctions>(stage.script("fan-out"));
  await client.call("connect", stage.account);
  const [few, many] = [TASKS, 10 * TASKS];
  const [before = NaN, after = NaN] = await client.call("heapsDuringMap", [few, many]);
  assert.equal(await stage.provider.call("sandboxes"), 0);
  return [
    {
      measure: `Heap in one \`map\` after ${written(few)} and ${written(many)} tasks, less compiled code`,
      beachside: `${figure(before / 1e6)} MB, then ${figure(after / 1e6)} MB`,
      target: `< ${FLAT_BYTES_PER_TASK} bytes a task`,
      met: (after - before) / (many - few) < FLAT_BYTES_PER_TASK,
    },
  ];
}
