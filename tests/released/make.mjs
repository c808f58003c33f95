// Made the fixtures in 0.1/, from a build of commit 1988f8c. Never make them again with newer code.
//   npx tsx tests/released/make.mjs PATH_TO_THAT_BUILD
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { COUNTED, CREATED, JOB, withSavedScope } from "./scenario.js";

const load = (name) => import(resolve(process.argv[2], "dist", name));
const fixture = (name) => fileURLToPath(new URL(`0.1/${name}`, import.meta.url));
const { Beachside } = await load("index.js");
const { local } = await load("local.js");
const { startInspector } = await load("inspector.js");

const root = mkdtempSync(join(tmpdir(), "beachside-released-"));
const lifecycle = { suspension: { preserve: "filesystem" } };
const operations = {};
const client = await Beachside.connect(withSavedScope(local({ root, lifecycle })), {
  onReference: (reference) => void (operations[reference.operation] = reference),
});
const inspector = await startInspector(client);

const named = await client.sandboxes.getOrCreate("chat-7");
await named.writeTextFile("note", "from the chat\n");
const volume = await client.volumes.create({ name: "notes" });
const box = await client.sandboxes.create(CREATED(volume), { idempotencyKey: "job-42" });
await box.exec(["sh", "-c", "echo disk >note; echo tmp >/tmp/note; echo volume >/mnt/data/note"]);
await box.exec(COUNTED, { idempotencyKey: "migrate", check: false });
const job = await box.processes.start(JOB, { idempotencyKey: "build" });
const terminal = await box.terminals.start({ command: ["echo", "typed"], columns: 80, rows: 24 });
await Promise.all([job.wait(), terminal.wait()]);
const { snapshot } = await box.snapshot();
await named.suspend();
await box.suspend();

const references = {
  named: named.reference,
  sandbox: box.reference,
  snapshot: snapshot.reference,
  volume: volume.reference,
  process: job.reference(),
  terminal: terminal.reference(),
  operations,
};
writeFileSync(fixture("references.json"), `${JSON.stringify(references, null, 2)}\n`);
await inspector.save(fixture("history.jsonl"));
// An archive, because git keeps neither modes, owners nor empty directories.
const options = ["--numeric-owner", "--exclude=watchdog", "-C", root];
execFileSync("tar", ["-czf", fixture("root.tar.gz"), ...options, "bubblewrap"]);

await Promise.all([named.destroy(), box.destroy(), inspector.close()]);
await client.close();
rmSync(root, { recursive: true });
