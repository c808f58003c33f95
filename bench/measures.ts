// What is measured, how often, and against which target.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { ChurnFunctions } from "./churn.js";
import type { ClientFunctions } from "./client.js";
import type { Name } from "./contenders/contender.js";
import { startRemote } from "./remote.js";
import type { Client, Stage } from "./stage.js";
import { compared, figure, type Row, summary } from "./table.js";

const FLEET = 1000;
const IDLE_SECONDS = 5;
const MOST_KB_PER_HANDLE = 8;
/** Less than the smallest object, so that nothing at all can be kept for each operation. */
const FLAT_BYTES_PER_OPERATION = 8;

/** Takes samples in turn, and changes who goes first in each round. */
async function inTurn<Sample>(
  rounds: number,
  sample: (name: Name) => Promise<Sample>,
  warmUps = 0,
): Promise<Record<Name, Sample[]>> {
  const samples: Record<Name, Sample[]> = { beachside: [], sdk: [] };
  const order: Name[] = ["beachside", "sdk"];
  for (let round = -warmUps; round < rounds; round += 1) {
    for (const name of order.reverse()) {
      const taken = await sample(name);
      if (round >= 0) samples[name].push(taken);
    }
  }
  return samples;
}

/** Samples from two processes that stay up, each with a sandbox in which a command has run. */
async function warm(
  stage: Stage,
  rounds: number,
  sample: (client: Client) => Promise<number>,
): Promise<Record<Name, number[]>> {
  await using beachside = await stage.connected("beachside");
  await using sdk = await stage.connected("sdk");
  const clients = { beachside, sdk };
  await inTurn(1, (name) => clients[name].call("create"));
  const samples = await inTurn(rounds, (name) => sample(clients[name]), Math.ceil(rounds / 5));
  await Promise.all([beachside.call("destroy"), sdk.call("destroy")]);
  return samples;
}

async function cold(stage: Stage): Promise<Row[]> {
  const life = async (name: Name): Promise<number> => {
    const began = performance.now();
    await using client = await stage.connected(name);
    await client.call("create");
    await client.call("destroy");
    return performance.now() - began;
  };
  const measure = "Cold process: import, connect, create, one command, confirmed destroy";
  return [compared(measure, await inTurn(7, life, 1), "ms", 0.8)];
}

async function exec(stage: Stage): Promise<Row[]> {
  const samples = await warm(stage, 100, (client) => client.call("exec"));
  return [compared("Warm `exec`", samples, "ms", 1.15)];
}

async function create(stage: Stage): Promise<Row[]> {
  const samples = await warm(stage, 9, async (client) => {
    await client.call("destroy");
    return client.call("create");
  });
  return [compared("Warm create to first result", samples, "ms", 1.1)];
}

async function upload(stage: Stage): Promise<Row[]> {
  const samples = await warm(stage, 15, (client) => client.call("upload"));
  return [compared("16 MiB upload", samples, "ms", 1)];
}

async function download(stage: Stage): Promise<Row[]> {
  const samples = await warm(stage, 15, (client) => client.call("download"));
  return [compared("16 MiB download", samples, "ms", 0.8)];
}

/** Where Beachside's time goes in the three jobs above. */
async function requests(stage: Stage): Promise<Row[]> {
  await using client = await stage.connected("beachside");
  await client.call("create");
  await client.call("watchRequests");
  const parts = new Map<string, number[]>();
  const add = (part: string, ms: number) => parts.set(part, [...(parts.get(part) ?? []), ms]);
  for (const job of ["exec", "upload", "download"] as const) {
    for (let round = 0; round < 15; round += 1) {
      let rest = await client.call(job);
      for (const [index, { route, ms }] of (await client.call("requestsOfLastJob")).entries()) {
        add(`${job}: request ${index + 1}, \`${route}\``, ms);
        rest -= ms;
      }
      add(`${job}: in the client`, rest);
    }
  }
  await client.call("destroy");
  return [...parts].map(([measure, samples]) => ({ measure, beachside: summary(samples, "ms") }));
}

async function fleet(stage: Stage): Promise<Row[]> {
  const { beachside, sdk } = await inTurn(3, async (name) => {
    await using client = await stage.connected(name);
    const before = await client.call("usage");
    await client.call("hold", FLEET, FLEET);
    assert.equal(await stage.provider.call("sandboxes"), FLEET);
    await client.call("destroyHeld");
    assert.equal(await stage.provider.call("sandboxes"), 0);
    const { cpuMs, peakMiB } = await client.call("usage");
    return { cpuMs: cpuMs - before.cpuMs, peakMiB };
  });
  const only = (key: "cpuMs" | "peakMiB") => ({
    beachside: beachside.map((sample) => sample[key]),
    sdk: sdk.map((sample) => sample[key]),
  });
  return [
    compared("1,000 sandboxes at once: client CPU", only("cpuMs"), "ms", 0.7),
    compared("1,000 sandboxes at once: peak memory", only("peakMiB"), "MiB", 0.7),
  ];
}

async function importing(stage: Stage): Promise<Row[]> {
  const load = async (name: Name): Promise<number> => {
    await using client = startRemote<ClientFunctions>(stage.script("client"));
    return await client.call("load", name);
  };
  return [compared("Import", await inTurn(11, load, 1), "ms", 0.35)];
}

async function handles(stage: Stage): Promise<Row[]> {
  await using client = await stage.connected("beachside");
  // These open the connections and compile the code, which are no part of a handle.
  await client.call("hold", FLEET);
  const before = await client.call("heap");
  const rows: Row[] = [];
  for (const count of [1000, 10_000]) {
    await client.call("hold", FLEET + count);
    const kB = ((await client.call("heap")) - before) / count / 1000;
    rows.push({
      measure: `Heap per idle handle, at ${count.toLocaleString("en")}`,
      beachside: `${figure(kB)} kB`,
      target: `≤ ${MOST_KB_PER_HANDLE} kB`,
      met: kB <= MOST_KB_PER_HANDLE,
    });
  }
  return rows;
}

async function leaks(stage: Stage): Promise<Row[]> {
  await using client = startRemote<ChurnFunctions>(stage.script("churn"));
  await client.call("connect", stage.account);
  await client.call("churn", 10_000);
  const before = await client.call("heapWithoutCode");
  const count = await client.call("churn", 100_000);
  const after = await client.call("heapWithoutCode");
  return [
    {
      measure: "Heap after 100,000 finished operations, less compiled code",
      beachside: `${figure(before / 1e6)} MB, then ${figure(after / 1e6)} MB`,
      target: "flat",
      met: (after - before) / count < FLAT_BYTES_PER_OPERATION,
    },
  ];
}

async function idle(stage: Stage): Promise<Row[]> {
  const { beachside, sdk } = await inTurn(1, async (name) => {
    await using client = await stage.connected(name);
    await client.call("hold", 10);
    await client.call("create");
    const before = await stage.provider.call("requests");
    await sleep(IDLE_SECONDS * 1000);
    return (await stage.provider.call("requests")) - before;
  });
  return [
    {
      measure: `Requests sent by an idle client in ${IDLE_SECONDS} s`,
      beachside: beachside.join(),
      sdk: sdk.join(),
      target: "0",
      met: beachside[0] === 0,
    },
  ];
}

export const MEASURES: Record<string, (stage: Stage) => Promise<Row[]>> = {
  cold,
  exec,
  create,
  upload,
  download,
  requests,
  fleet,
  import: importing,
  handles,
  leaks,
  idle,
};
