// Writes a program into a local sandbox, runs it, suspends, resumes and destroys.
import { Beachside, type BeachsideClient, BeachsideError } from "beachside";
import { local } from "beachside/local";

async function connect(): Promise<BeachsideClient> {
  try {
    return await Beachside.connect(local());
  } catch (error) {
    if (!(error instanceof BeachsideError)) throw error;
    console.log(error.message);
    console.log('This example runs only its own fixed commands, so it uses isolation: "none".\n');
    return Beachside.connect(local({ isolation: "none" }));
  }
}

await using client = await connect();
client.on("transition", ({ kind, from, to }) => {
  if (kind === "sandbox") console.log(from ? `${from} → ${to}` : to);
});

await using box = await client.sandboxes.create();
await box.writeTextFile("count.sh", 'echo run >>runs; echo "Run number $(grep -c . runs)"');
console.log(`  ${(await box.exec(["sh", "count.sh"])).stdoutText().trim()}`);

await box.suspend();
await box.resume();
console.log(`  ${(await box.exec(["sh", "count.sh"])).stdoutText().trim()}`);

await box.destroy();
