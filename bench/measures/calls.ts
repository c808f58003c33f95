// Calls that an SDK has no counterpart for, beside one round trip.
import type { CallFunctions } from "../calls.js";
import { startRemote } from "../remote.js";
import type { Stage } from "../stage.js";
import { compared, figure, type Measure, type Row } from "../table.js";

/** A job, its title, and how many round trips it may take. */
type Job = readonly [
  name: "write" | "read" | "stat" | "key" | "writes" | "run" | "cell" | "acquire",
  title: string,
  most: number,
];

function inRoundTrips(
  prepare: "openTerminal" | "openSessions" | "openPool",
  rounds: number,
  jobs: readonly Job[],
): Measure {
  const warmUps = Math.ceil(rounds / 4);
  return async (stage) => {
    await using client = startRemote<CallFunctions>(stage.script("calls"));
    await client.call("open", stage.account);
    await client.call(prepare);
    const roundTrips: number[] = [];
    const samples = jobs.map((): number[] => []);
    for (let round = 0; round < warmUps + rounds; round += 1) {
      roundTrips.push(await client.call("roundTrip"));
      for (const [index, [job]] of jobs.entries()) samples[index]?.push(await client.call(job));
    }
    const sdk = roundTrips.slice(warmUps);
    return jobs.map(([, title, most], index) => {
      const beachside = samples[index]?.slice(warmUps) ?? [];
      return compared(`${title}, to one round trip`, { beachside, sdk }, "ms", most);
    });
  };
}

export const small = inRoundTrips("openTerminal", 30, [
  ["write", "4 KiB write", 1.2],
  ["read", "4 KiB read", 1.2],
  ["stat", "`statFile`", 1.2],
  ["key", "A key's echo in a terminal", 1.2],
  ["writes", "200 `process.write` calls at once", 3],
]);

export const sessions = inRoundTrips("openSessions", 30, [
  ["run", "A shell's `run`", 1.3],
  ["cell", "An interpreter's cell", 1.3],
]);

export const pool = inRoundTrips("openPool", 9, [
  ["acquire", "`acquire()` on a warm pool and a first result", 2],
]);

export async function guestMemory(stage: Stage): Promise<Row[]> {
  await using client = startRemote<CallFunctions>(stage.script("calls"));
  await client.call("open", stage.account);
  const { idle, each } = await client.call("guestMemory");
  const row = (measure: string, MiB: number, most: number): Row => ({
    measure,
    beachside: `${figure(MiB)} MiB`,
    target: `≤ ${most} MiB`,
    met: MiB <= most,
  });
  return [
    row("Memory in the guest, idle", idle, 20),
    row("Memory in the guest, for each running command", each, 3),
  ];
}
