// Calls that an SDK has no counterpart for, beside one round trip.
import type { CallFunctions } from "../calls.js";
import { startRemote } from "../remote.js";
import type { Stage } from "../stage.js";
import { compared, figure, type Row } from "../table.js";

const ROUNDS = 30;
const WARM_UPS = 8;
/** Each job's title, and how many round trips it may take. */
const JOBS = [
  ["write", "4 KiB write", 1.2],
  ["read", "4 KiB read", 1.2],
  ["stat", "`statFile`", 1.2],
  ["key", "A key's echo in a terminal", 1.2],
  ["writes", "200 `process.write` calls at once", 3],
] as const;

export async function small(stage: Stage): Promise<Row[]> {
  await using client = startRemote<CallFunctions>(stage.script("calls"));
  await client.call("open", stage.account);
  await client.call("openTerminal");
  const roundTrips: number[] = [];
  const samples = JOBS.map((): number[] => []);
  for (let round = 0; round < WARM_UPS + ROUNDS; round += 1) {
    roundTrips.push(await client.call("roundTrip"));
    for (const [index, [job]] of JOBS.entries()) samples[index]?.push(await client.call(job));
  }
  const sdk = roundTrips.slice(WARM_UPS);
  return JOBS.map(([, title, most], index) => {
    const beachside = samples[index]?.slice(WARM_UPS) ?? [];
    return compared(`${title}, to one round trip`, { beachside, sdk }, "ms", most);
  });
}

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
