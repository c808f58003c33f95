// Drives the official SDK through a sandbox's life, and prints what it saw.
import { randomBytes } from "node:crypto";
import { Daytona } from "@daytona/sdk";

const [apiUrl, apiKey] = process.argv.slice(2);
if (new URL(apiUrl).hostname !== "127.0.0.1") throw new Error("Expected a loopback address.");

const daytona = new Daytona({ apiUrl, apiKey, target: "us" });
const contents = randomBytes(1_000_000);
const path = "/home/daytona/données (1)/it's.bin";

const sandbox = await daytona.create({ envVars: { GREETING: "hello" } });
const created = sandbox.state;
const { exitCode, result } = await sandbox.process.executeCommand("echo $GREETING; exit 3");
await sandbox.fs.uploadFile(contents, path);
await sandbox.stop();
const stopped = sandbox.state;
await sandbox.start();
const intact = contents.equals(await sandbox.fs.downloadFile(path));
await sandbox.delete(60, true);
await daytona[Symbol.asyncDispose]();

console.log(JSON.stringify({ created, exitCode, result, stopped, intact }));
