// What many sandboxes and a long life cost the client.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { ChurnFunctions } from "../churn.js";
import { startRemote } from "../remote.js";
import type { Stage } from "../stage.js";
import { compared, figure, type Row } from "../table.js";
import { inTurn } from "./sampling.js";

const FLEET = 1000;
const IDLE_SECONDS = 5;
const MOST_KB_PER_HANDLE = 8;
/** Less than the smallest object, so that nothing at all can be kept for each operation. */
const FLAT_BYTES_PER_OPERATION = 8;

export async function fleet(stage: Stage): Promise<Row[]> {
  const { beachside, sdk } = await inTurn(3, async (name) => {
    await using client = await stage.connected(name);
    const before = await client.call("usage");
    const began = performance.now();
    await client.call("hold", FLEET, FLEET);
    assert.equal(await stage.provider.call("sandboxes"), FLEET);
    await client.call("destroyHeld");
    const wallMs = performance.now() - began;
    assert.equal(await stage.provider.call("sandboxes"), 0);
    const { cpuMs, peakMiB } = await client.call("usage");
    return { cpuMs: cpuMs - before.cpuMs, peakMiB, wallMs };
  });
  const only = (key: "cpuMs" | "peakMiB" | "wallMs") => ({
    beachside: beachside.map((sample) => sample[key]),
    sdk: sdk.map((sample) => sample[key]),
  });
  return [
    compared("1,000 sandboxes at once: client CPU", only("cpuMs"), "ms", 0.7),
    compared("1,000 sandboxes at once: peak memory", only("peakMiB"), "MiB", 0.7),
    compared("1,000 sandboxes at once: wall time", only("wallMs"), "ms", 1.1),
  ];
}

export async function handles(stage: Stage): Promise<Row[]> {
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

export async function leaks(stage: Stage): Promise<Row[]> {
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

export async function idle(stage: Stage): Promise<Row[]> {
  const { beachside, sdk } = await inTurn(1, async (name) => {
    await using client = await stage.connected(name);
    await client.call("hold", 10);
    await client.call("create");
    // The first command opens a channel behind its reply.
    await sleep(1000);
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
