// A client in a process of its own, for what a test cannot do to itself: client.ts JOB ARGUMENT...
import { statfsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside, type BeachsideError, type BoundAdapter } from "beachside";
import { local } from "beachside/local";
import { CLOUDS, startSimulator } from "../support/providers.js";

const MiB = 2 ** 20;
const [job, root = "", ...rest] = process.argv.slice(2);

/** What each call gives on a disk that has nothing free, and then 5 MB. */
async function onSmallDisk(setup: BoundAdapter) {
  await using client = await Beachside.connect(setup);
  await using box = await client.sandboxes.create();
  const free = () => statfsSync(root).bavail * statfsSync(root).bsize;
  const leave = async (bytes: number) => {
    await rm(`${root}/fill`, { force: true });
    // The sandbox may take a page meanwhile, and then the disk is full a little sooner.
    await writeFile(`${root}/fill`, Buffer.alloc(free() - bytes)).catch(() => {});
  };
  const codeOf = (call: Promise<unknown>) =>
    call.then(
      () => "done",
      ({ code, effect }: BeachsideError) => `${code} ${effect}`,
    );
  await box.writeTextFile("d/small", "small\n", { parents: true });
  await box.writeFile("d/large", Buffer.alloc(3_000_000));
  await leave(0);
  const results = {
    whenFull: await codeOf(box.writeFile("d/new", Buffer.alloc(500_000))),
    small: await box.readTextFile("d/small"),
    large: (await box.readFile("d/large")).length,
    size: (await box.statFile("d/small")).size,
    names: (await box.listFiles("d")).map(({ name }) => name),
    removal: await codeOf(box.removeFile("d/large")),
    afterwards: await codeOf(box.writeFile("d/new", Buffer.alloc(500_000))),
  };
  await leave(5_000_000);
  const tooLarge = [
    await codeOf(box.writeFile("d/huge", Buffer.alloc(8 * MiB))),
    await codeOf(box.writeFileStream("d/huge", [Buffer.alloc(8 * MiB)])),
  ];
  // Sooner than the sandbox would free the pieces by itself.
  for (const end = Date.now() + 60_000; free() < 4_500_000; await sleep(20))
    if (Date.now() > end) throw new Error("The pieces are still there.");
  await rm(`${root}/fill`);
  return { ...results, tooLarge };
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
