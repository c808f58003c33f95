import { Beachside } from "beachside";
import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { connected, failure, refusal, sh, until } from "./support.js";

const COMMAND = "POST /sandboxes/:id/commands";
const textOf = (records: { command: string }[]) => records.map(({ command }) => command).join("\n");
const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

/** The text, its octal escapes, and its base64 at each of the three alignments. */
function disguises(secret: string) {
  const encoded = [0, 1, 2].map((skip) => Buffer.from(secret.slice(skip)).toString("base64"));
  const octal = [...Buffer.from(secret)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`);
  return [secret, octal.join(""), ...encoded.map((text) => text.slice(0, -4))];
}

test("a plain exec is one request, with env and stdin", async () => {
  const { sim, client } = await connected();
  const box = await client.sandboxes.create();
  sim.clearRecords();
  const output = await box.exec({ ...sh('cat; echo "$A"'), env: { A: "b" }, stdin: "a" });
  expect(output.stdoutText()).toBe("ab\n");
  expect(sim.requests.map(({ operation }) => operation)).toEqual([COMMAND]);
});

test.for([false, true])(
  "no variable reaches the command history when commandHistory is %s",
  async (commandHistory) => {
    const { client, raw } = await connected({}, { commandHistory });
    const [wide, own] = ["sandbox-wide-secret", "command-own-secret"];
    const box = await client.sandboxes.create({ env: { WIDE: wide } });
    const launch = { ...sh('echo "${#WIDE} ${#OWN}"'), env: { OWN: own } };
    expect((await box.exec(launch)).stdoutText()).toBe("19 18\n");
    expect((await (await box.processes.start(launch)).wait()).exitCode).toBe(0);

    const { commands } = await raw(`GET /sandboxes/${box.id}/command-history`);
    expect(commands.length > 0).toBe(commandHistory);
    for (const text of [wide, own].flatMap(disguises)) expect(textOf(commands)).not.toContain(text);
  },
);

test("no variable reaches the history of a sandbox that was made elsewhere", async () => {
  const { sim, client, bodies } = await connected();
  await sim.outside.create();
  const { items } = await client.sandboxes.list();
  const box = await client.sandboxes.get(items[0]!.reference);
  await box.exec({ ...sh('test -n "$OWN"'), env: { OWN: "command-own-secret" } });
  for (const text of disguises("command-own-secret"))
    expect(textOf(bodies(COMMAND))).not.toContain(text);
});

test.for([600, 7200])(
  "a deadline of %i s never asks Boat for over 600",
  async (deadlineSeconds) => {
    const { sim, bodies } = await connected();
    await using client = await Beachside.connect(sim.adapter(), { requestSeconds: 3600 });
    const box = await client.sandboxes.create();
    expect((await box.exec({ ...sh("echo done"), deadlineSeconds })).stdoutText()).toBe("done\n");
    expect(bodies(COMMAND).map(({ timeoutSeconds }) => timeoutSeconds)).toEqual([600]);
  },
);

test("a command outlives the request that started it", async () => {
  const { client, connect, sent } = await connected();
  const { reference } = await client.sandboxes.create();
  const box = await (await connect({}, { requestSeconds: 1 })).sandboxes.get(reference);
  const script = "echo x >>runs; until [ -e go ]; do sleep 0.05; done; cat runs";
  const running = box.exec({ ...sh(script), deadlineSeconds: 600 });
  await until(() => expect(sent(COMMAND).length).toBeGreaterThan(1));
  await box.writeTextFile("go", "");
  expect((await running).stdoutText()).toBe("x\n");
});

test.for(["drop-after", "end-early"] as const)(
  "a command whose reply meets %s runs once, and gives its real exit code",
  async (kind) => {
    const { sim, client } = await connected();
    const box = await client.sandboxes.create();
    sim.inject({ kind, action: "exec" });
    const output = await box.exec(sh("echo x >>runs; cat runs; exit 3"), { check: false });
    expect([output.stdoutText(), output.exitCode]).toEqual(["x\n", 3]);
  },
);

test("a stream carries on from its offset when replies are cut", async () => {
  const { sim, client } = await connected();
  const box = await client.sandboxes.create();
  const output = { mode: "stream", format: "bytes" } as const;
  const script = 'while read -r line; do printf "\\377%s" "$line"; done';
  const process = await box.processes.start({ ...sh(script), stdin: "pipe", output });
  let received = Buffer.alloc(0);
  await process.write("a\n");
  for await (const { bytes } of process.output()) {
    received = Buffer.concat([received, bytes]);
    sim.inject({ kind: "cut", action: "exec", times: 2 });
    await (received.length < 4 ? process.write("b\n") : process.closeStdin());
  }
  expect([...received]).toEqual([255, 97, 255, 98]);
  expect(sim.requests.filter(({ fault }) => fault === "cut").length).toBeGreaterThan(1);
});

test.for(["stop", "fail"] as const)(
  "a command after an outside %s has no effect, and wakes nothing",
  async (event) => {
    const { sim, client } = await connected();
    const box = await client.sandboxes.create();
    await sim.outside[event](box.id);
    const state = event === "stop" ? "archived" : "failed";
    await refusal(box.exec(["true"]), "UNAVAILABLE", new RegExp(`it is ${state}`));
    expect([box.state, sim.effects.length]).toEqual([state, 1]);
  },
);

test("sandbox_restoring is a refusal, which is waited out for reconcileSeconds", async () => {
  const { sim, client, connect, sent } = await connected(
    { restoringMs: 600_000 },
    {},
    { reconcileSeconds: 0 },
  );
  const box = await client.sandboxes.create();
  await box.suspend();
  await box.resume();
  await refusal(box.exec(["true"]), "UNAVAILABLE", /sandbox_restoring/);

  const patient = await (await connect({}, { reconcileSeconds: 90 })).sandboxes.get(box.reference);
  const running = patient.exec(["echo", "up"]);
  await until(() => expect(sent(COMMAND).length).toBeGreaterThan(2));
  await sim.clock.advance(600);
  expect((await running).stdoutText()).toBe("up\n");
});

test.for([
  [409, "boat_starting", "UNAVAILABLE", "none"],
  [409, "sandbox_starting", "UNAVAILABLE", "none"],
  [502, "boat_direct_failed", "OUTCOME_UNKNOWN", "unknown"],
] as const)("a command answered %i %s is %s", async ([status, native, code, effect]) => {
  const { sim, client } = await connected({}, {}, { reconcileSeconds: 0 });
  const box = await client.sandboxes.create();
  sim.inject({ kind: "refuse", action: "exec", status, code: native });
  expect(await failure(box.exec(["true"]))).toMatchObject({ code, effect });
});

test("a file past Boat's 5 MiB goes up by a signed URL, which never gets the key", async () => {
  const { client, sent } = await connected();
  const box = await client.sandboxes.create();
  const bytes = createHash("shake256", { outputLength: 6 * 2 ** 20 }).digest();
  await box.writeFile("big", bytes, { maxBytes: bytes.length });
  expect((await box.exec(["sha256sum", "big"])).stdoutText()).toBe(`${digest(bytes)}  big\n`);
  expect(digest(await box.readFile("big", { maxBytes: bytes.length }))).toBe(digest(bytes));
  expect(sent("PUT /files").map((one) => one.sent?.headers.authorization)).toEqual([undefined]);
});

test("files outside Boat's two roots can be read", async () => {
  const { client } = await connected();
  const box = await client.sandboxes.create();
  expect(await box.readTextFile("/etc/passwd")).toContain("/home/user");
});
