// A client in a process of its own, for what a test cannot do to itself: client.ts JOB ARGUMENT...
import { appendFileSync, rmSync, statfsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside, type BeachsideError, type BoundAdapter } from "beachside";
import { local } from "beachside/local";
import { CLOUDS, startSimulator } from "../support/providers.js";

const MiB = 2 ** 20;
const [job, root = "", ...rest] = process.argv.slice(2);

/** What each call gives on a disk that has first 5 MB free, and then nothing. */
async function onSmallDisk(setup: BoundAdapter) {
  await using client = await Beachside.connect(setup);
  await using box = await client.sandboxes.create();
  const free = () => statfsSync(root).bavail * statfsSync(root).bsize;
  const leave = (bytes: number) => appendFileSync(`${root}/fill`, Buffer.alloc(free() - bytes));
  const codeOf = (call: Promise<unknown>) =>
    call.then(
      () => "done",
      ({ code, effect }: BeachsideError) => `${code} ${effect}`,
    );
  await box.writeTextFile("d/small", "small\n", { parents: true });
  await box.writeFile("d/large", Buffer.alloc(3_000_000));
  leave(5_000_000);
  const writes = [
    await codeOf(box.writeFile("d/new", Buffer.alloc(8 * MiB))),
    await codeOf(box.writeFileStream("d/new", [Buffer.alloc(8 * MiB)])),
  ];
  while (free() < 4_500_000) await sleep(20);
  leave(0);
  const results = {
    writes: [...writes, await codeOf(box.writeFile("d/new", Buffer.alloc(20_000)))],
    small: await box.readTextFile("d/small"),
    large: (await box.readFile("d/large")).length,
    size: (await box.statFile("d/small")).size,
    names: (await box.listFiles("d")).map(({ name }) => name),
    removal: await codeOf(box.removeFile("d/large")),
    afterwards: await codeOf(box.writeFile("d/new", Buffer.alloc(20_000))),
  };
  rmSync(`${root}/fill`);
  return results;
}

if (job === "disk") {
  // The simulators keep their guests in the temporary directory.
  process.env.TMPDIR = root;
  const results: Record<string, unknown> = { local: await onSmallDisk(local({ root })) };
  for (const cloud of CLOUDS) {
    await using simulator = await startSimulator(cloud);
    results[cloud] = await onSmallDisk(simulator.adapter());
  }
  await using bare = await startSimulator("boat", { hidePrograms: ["python3"] });
  results.bare = await onSmallDisk(bare.adapter());
  console.log(JSON.stringify(results));
} else {
  // Kills itself in the middle of an upload and a download.
  const [id = "", target = ""] = rest;
  const client = await Beachside.connect(local({ root }));
  const box = await client.sandboxes.get(id);
  async function* source() {
    yield Buffer.alloc(12 * MiB);
    const onProgress = () => process.kill(process.pid, "SIGKILL");
    await box.downloadDirectory("tree", target, { onProgress });
  }
  await box.writeFileStream("tree/new", source());
}
