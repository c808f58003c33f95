// `npm run soak`: random histories on the three simulators, each in a process of its own.
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { CLOUDS, type CloudName } from "../../support/providers.js";
import { watchRejections } from "../invariants.js";
import { tryHistory } from "./play.js";
import { Counts } from "./world.js";

const MAX_LENGTH = 300;
const MOST_BUSY = 0.85;
const GROUPS = ["histories", "calls", "outcomes", "faults struck", "events", "effects"];

const { values } = parseArgs({
  options: {
    operations: { type: "string", default: "100000" },
    seed: { type: "string", default: "1" },
    provider: { type: "string", multiple: true, default: CLOUDS },
    "side-by-side": { type: "string", default: "16" },
    "shrink-seconds": { type: "string", default: "60" },
  },
});

function count(name: Exclude<keyof typeof values, "provider">, least: number) {
  const value = Number(values[name]);
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new Error(`--${name} takes a whole number from ${least} up, not "${values[name]}".`);
}

const operations = count("operations", 1);
const firstSeed = count("seed", 0);
const sideBySide = count("side-by-side", 1);
const shrinkSeconds = count("shrink-seconds", 0);
const clouds = values.provider as CloudName[];
if (!clouds.every((cloud) => CLOUDS.includes(cloud)))
  throw new Error(`--provider takes ${CLOUDS.join(", ")}.`);

interface Report {
  readonly counts: [string, number][];
  readonly failure?: string;
}

/** Plays seed after seed until this provider has had its share of the calls. */
async function work(cloud: CloudName) {
  const { unhandled } = watchRejections();
  let seed = firstSeed;
  let calls = 0;
  const playing = new Set<Promise<void>>();
  const play = async () => {
    const trial = { cloud, seed: seed++, maxLength: MAX_LENGTH, shrinkSeconds, unhandled };
    const { counts, failure } = await tryHistory(trial);
    calls += counts.total("calls");
    process.send?.({ counts: [...counts], failure });
  };
  // A process with no time to spare would only show its own requests timing out.
  for (let busy = 0; calls < operations / clouds.length;) {
    if (playing.size === 0 || (playing.size < sideBySide && busy < MOST_BUSY)) {
      const history = play().finally(() => playing.delete(history));
      playing.add(history);
    }
    const before = performance.eventLoopUtilization();
    await sleep(250);
    busy = (busy + performance.eventLoopUtilization(before).utilization) / 2;
  }
  await Promise.all(playing);
  if (unhandled.length > 0) throw new AggregateError(unhandled, "Rejections went unhandled.");
  process.disconnect();
}

async function lead() {
  const totals = new Counts();
  let failures = 0;
  const hear = ({ counts, failure }: Report) => {
    for (const [key, times] of counts) totals.set(key, (totals.get(key) ?? 0) + times);
    if (failure) console.log(`\nFailure ${++failures}, on ${failure}\n`);
  };
  const status = () =>
    `${totals.total("calls")} operations in ${Math.round(process.uptime())} s, ${failures} histories failed`;
  const ticker = setInterval(() => console.log(status()), 30_000);
  const exits = clouds.map(async (cloud) => {
    const worker = fork(new URL(import.meta.url), process.argv.slice(2), {
      env: { ...process.env, SOAK_CLOUD: cloud },
    });
    return (await once(worker.on("message", hear), "close"))[0];
  });
  const crashed = (await Promise.all(exits)).some((code) => code !== 0);
  clearInterval(ticker);
  for (const group of [...GROUPS, "final recoveries", "requests"]) {
    console.log(`\n${group}: ${totals.total(group)}`);
    for (const [name, times] of Object.entries(totals.of(group)).sort(([, a], [, b]) => b - a))
      console.log(`${String(times).padStart(9)}  ${name}`);
  }
  console.log(`\n${status()}${crashed ? ", and a worker crashed" : ""}`);
  if (failures > 0)
    console.log("To replay one: --provider P --seed N --operations 1 --side-by-side 1");
  process.exitCode = failures > 0 || crashed ? 1 : 0;
}

await (process.env.SOAK_CLOUD ? work(process.env.SOAK_CLOUD as CloudName) : lead());
