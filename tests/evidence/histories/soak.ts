// `npm run soak`: random histories on the simulators, in one process for each core.
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { type CloudName, CLOUDS } from "../../support/providers.js";
import { watchRejections } from "../invariants.js";
import { Counts } from "./counts.js";
import { tryHistory } from "./play.js";
import { print, problemsIn } from "./report.js";

const SEEDS_PER_SHARD = 1_000_000;
const MOST_BUSY = 0.85;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    calls: { type: "string", default: "300000" },
    seconds: { type: "string", default: "86400" },
    shard: { type: "string", default: "0" },
    seed: { type: "string", default: "1" },
    provider: { type: "string", multiple: true, default: CLOUDS },
    steps: { type: "string", default: "1500" },
    workers: { type: "string", default: String(availableParallelism()) },
    "side-by-side": { type: "string", default: "48" },
    "shrink-seconds": { type: "string", default: "0" },
    replay: { type: "boolean", default: false },
    save: { type: "string" },
  },
});

function count(name: Exclude<keyof typeof values, "provider">, least: number) {
  const value = Number(values[name]);
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new Error(`--${name} takes a whole number from ${least} up, not "${values[name]}".`);
}

const calls = count("calls", 1);
const workers = values.replay ? 1 : count("workers", 1);
const firstSeed = count("shard", 0) * SEEDS_PER_SHARD + count("seed", 0);
const [maxLength, sideBySide] = [count("steps", 1), count("side-by-side", 1)];
const seconds = count("seconds", 1);
const shrinkSeconds = count("shrink-seconds", 0);
const clouds = values.provider as CloudName[];
if (!clouds.every((cloud) => CLOUDS.includes(cloud)))
  throw new Error(`--provider takes ${CLOUDS.join(", ")}.`);

/** Plays seed after seed until this worker has made its share of the calls. */
async function work(index: number) {
  const { unhandled } = watchRejections();
  const playing = new Set<Promise<void>>();
  let made = 0;
  const isDone = () => made >= calls / workers || process.uptime() > seconds;
  const play = async (seed: number) => {
    const cloud = clouds[seed % clouds.length]!;
    let counted = 0;
    const isEnough = (sofar: number) => {
      made += sofar - counted;
      counted = sofar;
      return !values.replay && isDone();
    };
    const { counts, failure } = await tryHistory({
      cloud,
      seed,
      maxLength,
      shrinkSeconds,
      unhandled,
      isEnough,
    });
    if (failure) counts.add("failed histories", `${cloud}, seed ${seed}`);
    process.send?.({ counts: [...counts], failure });
  };
  if (values.replay) await play(firstSeed);
  // A process with no time to spare would only show its own requests timing out.
  for (let seed = firstSeed + index, busy = 0; !values.replay && !isDone();) {
    if (playing.size === 0 || (playing.size < sideBySide && busy < MOST_BUSY)) {
      const history = play(seed).finally(() => playing.delete(history));
      playing.add(history);
      seed += workers;
    }
    const before = performance.eventLoopUtilization();
    await sleep(250);
    busy = (busy + performance.eventLoopUtilization(before).utilization) / 2;
  }
  await Promise.all(playing);
  if (unhandled.length > 0) throw new AggregateError(unhandled, "Rejections went unhandled.");
  process.disconnect();
}

async function lead(totals: Counts) {
  const save = () => values.save && writeFileSync(values.save, JSON.stringify([...totals]));
  const hear = ({ counts, failure }: { counts: [string, number][]; failure?: string }) => {
    totals.merge(counts);
    save();
    if (failure) console.log(`\nFailure on ${failure}\n`);
  };
  const status = () => `${totals.total("calls")} calls in ${Math.round(process.uptime())} s`;
  const ticker = setInterval(() => console.log(status()), 30_000);
  const exits = Array.from({ length: workers }, async (_, index) => {
    const env = { ...process.env, SOAK_WORKER: String(index) };
    const worker = fork(new URL(import.meta.url), process.argv.slice(2), { env });
    const [code] = await once(worker.on("message", hear), "close");
    if (code !== 0) totals.add("failed histories", "a worker crashed");
  });
  await Promise.all(exits);
  clearInterval(ticker);
  totals.add("seconds", `from seed ${firstSeed}`, Math.round(process.uptime()));
  save();
}

if (process.env.SOAK_WORKER) await work(Number(process.env.SOAK_WORKER));
else {
  const totals = new Counts();
  // Given the files that shards saved, it only adds them up.
  for (const file of positionals) totals.merge(JSON.parse(readFileSync(file, "utf8")));
  if (positionals.length === 0) await lead(totals);
  print(totals);
  const problems = problemsIn(totals);
  console.log(`\n${problems.join("\n") || "No invariant broke."}`);
  process.exitCode = problems.length > 0 ? 1 : 0;
}
