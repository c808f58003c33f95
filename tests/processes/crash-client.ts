// A client for crash.test.ts to kill. It prints the references, then each chunk that it reads.
import { Beachside } from "beachside";
import { local } from "beachside/local";

const [root, script] = process.argv.slice(2) as [string, string];
const client = await Beachside.connect(local({ root }));
const box = await client.sandboxes.create();
const job = await box.processes.start({
  command: { kind: "shell", script },
  output: { mode: "stream", format: "bytes" },
});
console.log(JSON.stringify({ sandbox: box.reference, process: job.reference() }));
for await (const { stream, bytes, cursor } of job.output()) {
  console.log(JSON.stringify({ stream, cursor, hex: Buffer.from(bytes).toString("hex") }));
}
