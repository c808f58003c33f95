import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Beachside } from "beachside";
import { expect, it, onTestFinished } from "vitest";
import { localSetup, tempRoot } from "../support/local.js";
import { until } from "./support.js";

const CLIENT = fileURLToPath(new URL("crash-client.ts", import.meta.url));
// It writes before the kill, while no client lives, and after the reopening.
const SCRIPT = `echo x >>starts; seq 1 200000; echo early >&2
${until("killed")}; seq 200001 300000; : >written
${until("reopened")}; seq 300001 400000; echo late >&2; exit 3`;

it("gives a new client every remaining byte once, and the exit code, after a SIGKILL", async () => {
  const root = tempRoot();
  const first = spawn(process.execPath, ["--import", "tsx", CLIENT, root, SCRIPT], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void first.kill("SIGKILL"));
  const death = once(first, "exit");
  const lines = createInterface({ input: first.stdout })[Symbol.asyncIterator]();
  const references = JSON.parse((await lines.next()).value);
  const { stream, hex, cursor } = JSON.parse((await lines.next()).value);
  first.kill("SIGKILL");
  expect(await death).toEqual([null, "SIGKILL"]);

  await using client = await Beachside.connect(localSetup({ root }));
  const box = await client.sandboxes.get(references.sandbox);
  await box.exec(["sh", "-c", `: >killed; ${until("written")}`]);
  const job = await box.processes.reopen<"bytes">(references.process, { from: cursor });
  expect(job.state).toBe("running");
  await box.writeTextFile("reopened", "");

  const read = { stdout: "", stderr: "", [stream]: Buffer.from(hex, "hex").toString() };
  for await (const chunk of job.output()) read[chunk.stream] += Buffer.from(chunk.bytes).toString();
  const expected = Array.from({ length: 400_000 }, (_, index) => `${index + 1}\n`).join("");
  expect([read.stdout === expected, read.stderr]).toEqual([true, "early\nlate\n"]);
  expect(await job.wait()).toEqual({ exitCode: 3, outputComplete: true });
  expect(await box.readTextFile("starts")).toBe("x\n");
});
