// Fills the small disk that it is given from a sandbox of each provider, and prints what then works.
import { Beachside } from "beachside";
import type { BoundAdapter } from "beachside/adapter";
import { local } from "beachside/local";
import { CLOUDS, startSimulator } from "../support/providers.js";

process.env.TMPDIR = process.argv[2];
const sh = (script: string) => ({ command: { kind: "shell", script } }) as const;

async function fill(setup: BoundAdapter) {
  await using client = await Beachside.connect(setup);
  await using box = await client.sandboxes.create();
  const said = async (script: string, options = {}) =>
    (await box.exec(sh(script), options)).stdoutText();
  await said("printf small >small; head -c 1500000 /dev/zero >large");
  const filled = await said("cat /dev/zero >fill; echo done");
  const isFull = (await box.exec(sh("echo x >probe"), { check: false })).exitCode !== 0;
  let heard = "";
  await said("echo live", { onOutput: ({ text }: { text: string }) => (heard += text) });
  let process = "";
  for await (const { text } of (await box.processes.start(sh("echo logged"))).output())
    process += text;
  const count = () => said("echo x >>/dev/shm/n; cat /dev/shm/n", { idempotencyKey: "k" });
  const keyed = [await count(), await count()];
  const files = [
    await box.readTextFile("small"),
    (await box.readFile("large")).length,
    (await box.statFile("small"))?.size,
    JSON.stringify(await box.listFiles(".")).includes("fill"),
  ];
  await box.renew();
  return {
    filled,
    isFull,
    heard,
    process,
    keyed,
    files,
    freed: await said("rm fill; echo room >new; cat new"),
  };
}

const results: Record<string, unknown> = {};
for (const name of CLOUDS) {
  await using sim = await startSimulator(name);
  results[name] = await fill(sim.adapter());
}
results.local = await fill(local({ root: `${process.argv[2]}/local` }));
console.log(JSON.stringify(results));
