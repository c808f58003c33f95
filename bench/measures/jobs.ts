// One job at a time, beside the provider's SDK.
import type { ClientFunctions } from "../client.js";
import type { Name } from "../contenders/contender.js";
import { startRemote } from "../remote.js";
import type { Stage } from "../stage.js";
import { compared, type Measure, type Row } from "../table.js";
import { inTurn, warm } from "./sampling.js";

/** A job in a sandbox that is already in use, which may take `most` times as long as the SDK's. */
export function warmJob(
  title: string,
  job: "exec" | "liveExec" | "upload" | "download",
  { rounds, most }: { rounds: number; most: number },
): Measure {
  return async (stage) => [
    compared(title, await warm(stage, rounds, (client) => client.call(job)), "ms", most),
  ];
}

/** Longer than Beachside keeps an idle channel. */
const PAUSE_MS = 6000;

export async function lateDownload(stage: Stage): Promise<Row[]> {
  const samples = await warm(stage, 5, (client) => client.call("download", PAUSE_MS));
  return [compared("16 MiB download after a pause", samples, "ms", 0.8)];
}

export async function cold(stage: Stage): Promise<Row[]> {
  const life = async (name: Name): Promise<number> => {
    const began = performance.now();
    await using client = await stage.connected(name);
    await client.call("create");
    await client.call("destroy");
    return performance.now() - began;
  };
  const measure = "Cold process: import, connect, create, one command, confirmed destroy";
  return [compared(measure, await inTurn(5, life, 1), "ms", 0.8)];
}

export async function create(stage: Stage): Promise<Row[]> {
  const samples = await warm(stage, 9, async (client) => {
    await client.call("destroy");
    return client.call("create");
  });
  return [compared("Warm create to first result", samples, "ms", 1.05)];
}

export async function importing(stage: Stage): Promise<Row[]> {
  const load = async (name: Name): Promise<number> => {
    await using client = startRemote<ClientFunctions>(stage.script("client"));
    return await client.call("load", stage.contender(name));
  };
  return [compared("Import", await inTurn(7, load, 1), "ms", 0.35)];
}
