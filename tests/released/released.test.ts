// Opens what release 0.1 stored. Users have the like, so never edit a fixture to suit new code.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Beachside, type BeachsideClient, type SandboxHandle } from "beachside";
import { openHistory } from "beachside/inspector";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { hasSeparateUser } from "../../src/host/user.js";
import { localSetup, tempRoot } from "../support/local.js";
import { COUNTED, CREATED, JOB, withSavedScope } from "./scenario.js";

const fixture = (name: string) => fileURLToPath(new URL(`0.1/${name}`, import.meta.url));
const saved = JSON.parse(readFileSync(fixture("references.json"), "utf8"));
const DEADLINE = "2100-01-01T00:00:00.000Z";

/** Unpacks the root as if it had just been left, so that neither it nor its records have expired. */
function unpackRoot() {
  const root = tempRoot();
  const owners = hasSeparateUser() ? "--numeric-owner" : "--no-same-owner";
  execFileSync("tar", ["-xpzf", fixture("root.tar.gz"), "--touch", owners, "-C", root]);
  for (const { id } of [saved.sandbox, saved.named]) {
    const file = join(root, "bubblewrap/sandboxes", ...id.split("-"), "deadline");
    writeFileSync(file, readFileSync(file, "utf8").replace(/\d+/, `${Date.parse(DEADLINE)}`));
  }
  return root;
}

const output = async (box: SandboxHandle, script: string) =>
  (await box.exec(["sh", "-c", script])).stdoutText();

async function textOf(chunks: AsyncIterable<{ text: string } | { bytes: Uint8Array }>) {
  let all = "";
  for await (const chunk of chunks) all += "text" in chunk ? chunk.text : Buffer.from(chunk.bytes);
  return all;
}

describe("a local root", () => {
  let client: BeachsideClient;
  let box: SandboxHandle;

  beforeAll(async () => {
    client = await Beachside.connect(withSavedScope(localSetup({ root: unpackRoot() })));
    box = await client.sandboxes.get(saved.sandbox);
    await box.resume();
  });
  afterAll(() => client.close());

  it("keeps a sandbox's files, variables, labels and deadline", async () => {
    expect(await output(box, 'cat note /tmp/note /mnt/data/note; echo "$GREETING"')).toBe(
      "disk\ntmp\nvolume\nit's $kept\n",
    );
    expect(await box.inspect()).toMatchObject({ labels: { team: "docs" }, expiresAt: DEADLINE });
  });

  it("gives a repeated create the sandbox of its key", async () => {
    const volume = await client.volumes.get(saved.volume);
    expect(await volume.inspect()).toMatchObject({ name: "notes", state: "ready" });
    const again = await client.sandboxes.create(CREATED(volume), { idempotencyKey: "job-42" });
    expect(again.id).toBe(saved.sandbox.id);
  });

  it("gives getOrCreate the sandbox of its name", async () => {
    const named = await client.sandboxes.getOrCreate("chat-7");
    expect([named.id, await named.readTextFile("note")]).toEqual([
      saved.named.id,
      "from the chat\n",
    ]);
  });

  it("answers a keyed command from its record, and refuses the key for another", async () => {
    const result = await box.exec(COUNTED, { idempotencyKey: "migrate", check: false });
    expect([result.exitCode, result.stdoutText(), result.stderrText()]).toEqual([
      3,
      "out\n",
      "err\n",
    ]);
    await expect(
      box.exec(["sh", "-c", "echo x >>runs"], { idempotencyKey: "migrate" }),
    ).rejects.toMatchObject({ code: "CONFLICT" });
    expect(await box.readTextFile("runs")).toBe("x\n");
  });

  it("reopens a process and a terminal, and joins the process by its key", async () => {
    const job = await box.processes.reopen(saved.process, { from: "start" });
    expect([await textOf(job.output()), (await job.wait()).exitCode]).toEqual(["built\n", 4]);
    const terminal = await box.terminals.reopen(saved.terminal, { from: "start" });
    expect(await textOf(terminal.output())).toBe("typed\r\n");

    const joined = await box.processes.start(JOB, { idempotencyKey: "build" });
    expect([(await joined.wait()).exitCode, await box.readTextFile("builds")]).toEqual([4, "x\n"]);
  });

  it.for([
    ["create", { id: saved.sandbox.id }],
    ["volume.create", { id: saved.volume.id }],
    ["capture", { snapshot: { id: saved.snapshot.id } }],
    ["exec", { exitCode: 3 }],
    ["process.start", { id: saved.terminal.id }],
  ] as const)("recovers the result of %s", async ([kind, result]) => {
    expect(await (await client.recover(saved.operations[kind])).wait()).toMatchObject(result);
  });

  it("restores a snapshot with its files, and without its source's variables", async () => {
    await using copy = await (await client.snapshots.get(saved.snapshot)).restore({});
    expect(await output(copy, 'cat note /tmp/note; echo "[$GREETING]"')).toBe("disk\ntmp\n[]\n");
  });
});

it("opens an inspector's history with every transition", async () => {
  const parse = (lines: string) =>
    lines
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  await using inspector = await openHistory(fixture("history.jsonl"));
  const copy = join(tempRoot(), "history.jsonl");
  await inspector.save(copy);
  expect(parse(readFileSync(copy, "utf8"))).toMatchObject(
    parse(readFileSync(fixture("history.jsonl"), "utf8")),
  );
});
