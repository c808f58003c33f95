// The official SDK's ordinary calls. It runs with no variables, so nothing can point it elsewhere.
import { Sandbox, Volume } from "e2b";

const [url, apiKey] = process.argv.slice(2);
if (new URL(url).hostname !== "127.0.0.1") throw new Error("Expected a loopback address.");
const to = {
  apiKey,
  apiUrl: url,
  sandboxUrl: url,
  domain: "e2b.invalid",
  debug: false,
  retries: 0,
};
const seen = {};

const volume = await Volume.create("data", to);
const metadata = { job: "x=y&z %" };
const volumeMounts = { "/mnt/data": volume };
const box = await Sandbox.create({ ...to, metadata, envs: { WORD: "hello" }, volumeMounts });
const listed = await Sandbox.list({ ...to, query: { metadata } }).nextItems();
seen.listed = listed.map(({ sandboxId }) => sandboxId === box.sandboxId);
await box.setTimeout(600_000);
seen.running = [(await box.getInfo()).state, await box.isRunning()];

seen.printed = (await box.commands.run("echo $WORD; ls -d /mnt/data")).stdout;
seen.failed = await box.commands.run("echo no >&2; exit 3").catch((e) => [e.exitCode, e.stderr]);
const reader = await box.commands.run("cat", { background: true, stdin: true });
await box.commands.sendStdin(reader.pid, "typed");
seen.processes = (await box.commands.list()).map(({ pid }) => pid === reader.pid);
await box.commands.closeStdin(reader.pid);
seen.echoed = (await reader.wait()).stdout;
const sleeper = await box.commands.run("exec sleep 100", { background: true });
await sleeper.kill();
seen.killed = await sleeper.wait().catch(({ exitCode }) => exitCode);

const bytes = Uint8Array.from({ length: 100_000 }, (_, index) => index % 256);
await box.files.write("a/b é", bytes.buffer);
await box.files.rename("a/b é", "a/c");
seen.made = [await box.files.makeDir("a/d"), await box.files.makeDir("a/d")];
seen.entries = (await box.files.list("a")).map(({ name, type }) => `${name} ${type}`).sort();
await box.files.remove("a/d");
seen.exists = [await box.files.exists("a/c"), await box.files.exists("a/d")];

await box.pause();
seen.paused = (await box.getInfo()).state;
await box.connect();
const { snapshotId } = await box.createSnapshot({ name: "saved" });
const copy = await Sandbox.create(snapshotId, to);
const [fork] = await box.fork();
seen.intact = [];
for (const each of [box, copy, fork]) {
  seen.intact.push(Buffer.from(await each.files.read("a/c", { format: "bytes" })).equals(bytes));
  await each.kill();
}
await Sandbox.deleteSnapshot(snapshotId, to);
seen.volumes = (await Volume.list(to)).map(({ name }) => name);
await Volume.destroy(volume.volumeId, to);
console.log(JSON.stringify(seen));
