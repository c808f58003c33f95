import { Beachside, type ProcessHandle } from "beachside";
import { afterAll, describe, expect, it } from "vitest";
import { localSetup } from "../support/local.js";
import { collect, MiB, patiently, sh, textOf, until, workplace } from "./support.js";

const setup = localSetup();
const client = await Beachside.connect(setup);
const box = await client.sandboxes.create();
afterAll(() => client.close());

const asBytes = { mode: "stream", format: "bytes" } as const;
const piped = { command: ["cat"], stdin: "pipe" } as const;
const refusal = (code: string) => ({ code, effect: "none" });

describe("output", () => {
  it("comes as text by stream, and a nonzero exit is an ordinary result", async () => {
    const job = await box.processes.start({ command: sh("echo o; echo e >&2; exit 3") });
    expect(await job.wait()).toEqual({ exitCode: 3, outputComplete: true });
    const chunks = await collect(job.output());
    expect(chunks.map(({ stream, text }) => `${stream} ${text}`).sort()).toEqual([
      "stderr e\n",
      "stdout o\n",
    ]);
    expect(chunks.map(({ cursor }) => cursor)).toEqual([2, 4]);
  });

  it("keeps a split character whole, also for a replay from the cursor before it", async () => {
    const { cwd, go } = await workplace(box);
    const command = sh(`printf 'a\\342\\202'; ${until("go")}; printf '\\254b\\342'`);
    const job = await box.processes.start({ command, cwd });
    const output = job.output();
    expect((await output.next()).value).toEqual({ stream: "stdout", text: "a", cursor: 1 });
    await go();
    expect(await textOf(output)).toBe("€b\uFFFD");
    const again = await box.processes.reopen(job.reference(), { from: 1 });
    expect(await textOf(again.output())).toBe("€b\uFFFD");
  });

  it("comes as exact bytes on request", async () => {
    const job = await box.processes.start({ command: ["printf", "\\377\\000"], output: asBytes });
    expect(await collect(job.output())).toEqual([
      { stream: "stdout", bytes: new Uint8Array([255, 0]), cursor: 2 },
    ]);
  });

  it.each([
    { maxOutputBytes: 5, size: 6, limit: 5 },
    { maxOutputBytes: undefined, size: MiB + 1, limit: MiB },
  ])("stops at a limit of $limit bytes", async ({ maxOutputBytes, size, limit }) => {
    const job = await box.processes.start({ command: sh(`yes | head -c ${size}`), maxOutputBytes });
    let length = 0;
    const read = async () => {
      for await (const { text } of job.output()) length += text.length;
    };
    await expect(read()).rejects.toMatchObject({ code: "OUTPUT_CAPACITY" });
    expect(length).toBe(limit);
    await expect(read()).rejects.toMatchObject({ code: "OUTPUT_CAPACITY" });
    expect(await job.wait()).toEqual({ exitCode: 0, outputComplete: false });
  });

  it("has no limit as a stream", async () => {
    const command = sh(`yes | head -c ${3 * MiB}`);
    const job = await box.processes.start({ command, output: { mode: "stream" } });
    expect((await textOf(job.output())).length).toBe(3 * MiB);
  });

  it("has one consumer at a time, and the next carries on where an aborted one stopped", async () => {
    const job = await box.processes.start(piped);
    const abort = new AbortController();
    const first = job.output({ signal: abort.signal });
    await job.write("a");
    expect((await first.next()).value).toMatchObject({ text: "a" });
    await expect(job.output().next()).rejects.toMatchObject(refusal("CONFLICT"));
    const waiting = first.next();
    abort.abort();
    await expect(waiting).rejects.toMatchObject({ code: "WAIT_ABORTED" });
    await job.write("b");
    await job.closeStdin();
    expect(await textOf(job.output())).toBe("b");
  });

  it("says where it has a gap", async () => {
    const { cwd, go } = await workplace(box);
    const command = sh(`${until("go")}; head -c ${70 * MiB} /dev/zero`);
    const first = await box.processes.start({ command, cwd, output: asBytes });
    await first.disconnect();
    const job = await box.processes.reopen<"bytes">(first.reference(), { from: "start" });
    expect(job.outputGap).toBe(false);
    await go();
    expect(await job.wait()).toEqual({ exitCode: 0, outputComplete: false });
    const { value } = await job.output().next();
    expect([value.gap, value.cursor - value.bytes.length]).toEqual([true, 4 * MiB]);
    expect(job.outputGap).toBe(true);
  });
});

describe("input", () => {
  it("arrives in the order of the calls, awaited or not", async () => {
    const job = await box.processes.start(piped);
    const writes = ["é", new Uint8Array([0x62]), "", "c".repeat(200_000), "d"];
    await Promise.all([...writes.map((each) => job.write(each)), job.closeStdin()]);
    expect(await textOf(job.output())).toBe(`éb${"c".repeat(200_000)}d`);
  });

  it("is closed unless a pipe was asked for", async () => {
    const job = await box.processes.start({ command: sh("cat; echo end; sleep 600") });
    expect((await job.output().next()).value).toMatchObject({ text: "end\n" });
    await expect(job.write("x")).rejects.toMatchObject({
      ...refusal("CONFLICT"),
      message: expect.stringContaining('stdin: "pipe"'),
    });
    await job.terminate();
  });

  it("is refused after the exit, where closing it or signalling does no harm", async () => {
    const job = await box.processes.start({ ...piped, command: ["true"] });
    await job.wait();
    await expect(job.write("x")).rejects.toMatchObject(refusal("CONFLICT"));
    await job.closeStdin();
    await job.signal("SIGKILL");
    expect(await job.status()).toEqual({ state: "exited", exitCode: 0 });
  });
});

describe("ending a process", () => {
  const ready = (job: ProcessHandle) => job.output().next();

  it.each([
    ["SIGTERM", 143],
    ["SIGKILL", 137],
  ] as const)("by %s gives exit code %i", async (name, exitCode) => {
    const job = await box.processes.start({ command: ["sleep", "600"] });
    expect(await job.status()).toEqual({ state: "running", exitCode: null });
    await job.signal(name);
    expect((await job.wait()).exitCode).toBe(exitCode);
  });

  it("by terminate() lets it clean up, and passes through each state", async () => {
    const states: string[] = [];
    const job = await box.processes.start({
      command: sh("trap 'exit 7' TERM; sleep 600 & echo; wait"),
    });
    await ready(job);
    job.subscribe((state) => states.push(state));
    await Promise.all([job.terminate(), job.terminate(), job.waitFor("exited")]);
    expect(states).toEqual(["running", "terminating", "exited"]);
    expect([7, 137]).toContain((await job.wait()).exitCode);
  });

  it("by terminate() kills one that ignores SIGTERM", async () => {
    const job = await box.processes.start({ command: sh("trap '' TERM; echo; sleep 600") });
    await ready(job);
    await job.terminate();
    expect((await job.wait()).exitCode).toBe(137);
  });

  it("by terminate() also kills the children that it left behind", async () => {
    const job = await box.processes.start({ command: sh("sleep 600 & printf $!") });
    const stat = ["cat", `/proc/${await textOf(job.output())}/stat`];
    const child = async () => (await box.exec(stat, { check: false })).stdoutText();
    expect(await child()).toMatch(/\) [RSD]/);
    await job.terminate();
    await expect.poll(child, patiently).not.toMatch(/\) [RSD]/);
  });

  it("at its deadline makes wait() reject, and leaves the output readable", async () => {
    const job = await box.processes.start({ command: ["sleep", "600"], deadlineSeconds: 0.2 });
    await expect(job.wait()).rejects.toMatchObject({ code: "TIMEOUT", effect: "partial" });
    expect(await collect(job.output())).toEqual([]);
  });

  it("is not what aborting wait() does", async () => {
    const job = await box.processes.start(piped);
    const signal = AbortSignal.timeout(50);
    await expect(job.wait({ signal })).rejects.toMatchObject({ code: "WAIT_ABORTED" });
    await job.closeStdin();
    expect((await job.wait()).exitCode).toBe(0);
  });

  it("by stopping its sandbox leaves no made-up exit code", async () => {
    const lifecycle = { suspension: { preserve: "filesystem" } } as const;
    await using stopping = await Beachside.connect(localSetup({ lifecycle }));
    const other = await stopping.sandboxes.create();
    const job = await other.processes.start({ command: sh("echo before; sleep 600") });
    await ready(job);
    await other.suspend();
    await other.resume();
    await expect(job.wait()).rejects.toMatchObject({ code: "NO_EXIT_CODE" });
    expect(job.state).toBe("failed");
    const again = await other.processes.reopen(job.reference(), { from: "start" });
    expect(await textOf(again.output())).toBe("before\n");
  });
});

describe("letting go", () => {
  it("by disconnect() ends the output and keeps stdin for whoever reopens it", async () => {
    const job = await box.processes.start(piped);
    const output = job.output();
    await job.write("old");
    await output.next();
    const waiting = output.next();
    await job.disconnect();
    expect([(await waiting).done, job.state]).toEqual([true, "disconnected"]);
    await expect(job.write("x")).rejects.toMatchObject(refusal("CONFLICT"));

    await using second = await Beachside.connect(setup);
    const same = await second.sandboxes.get(box.reference);
    const again = await same.processes.reopen(JSON.parse(JSON.stringify(job.reference())));
    expect([again.state, again.outputGap]).toEqual(["running", true]);
    await again.write("new");
    await again.closeStdin();
    expect(await textOf(again.output())).toBe("new");
    expect(await again.wait()).toEqual({ exitCode: 0, outputComplete: false });
  });

  it("by detach() closes stdin and leaves it running", async () => {
    const job = await box.processes.start({ ...piped, command: sh("cat; echo done") });
    await job.detach();
    const again = await box.processes.reopen(job.reference(), { from: "start" });
    expect(await textOf(again.output())).toBe("done\n");
    expect(await again.wait()).toEqual({ exitCode: 0, outputComplete: true });
  });

  it("by detach() lets the output flow until the input is through", async () => {
    const job = await box.processes.start({ ...piped, output: asBytes });
    const output = job.output();
    await Promise.all([output.next(), job.write("x")]);
    const reading = collect(output);
    const writes = Array.from({ length: 6 }, () => job.write(Buffer.alloc(16 * MiB)));
    await Promise.all([job.detach(), ...writes]);
    // The log and the queue of input hold less than 80 of the 96 MiB.
    expect((await reading).at(-1)?.cursor).toBeGreaterThan(16 * MiB);
  });

  it("by disconnect() frees input and a detach() that wait for a paused consumer", async () => {
    const job = await box.processes.start({ ...piped, output: asBytes });
    await Promise.all([job.output().next(), job.write("x")]);
    const writes = Array.from({ length: 6 }, () => job.write(Buffer.alloc(16 * MiB)));
    await Promise.all([job.detach(), job.disconnect(), ...writes]);
    expect(await job.wait()).toEqual({ exitCode: 0, outputComplete: false });
  });

  it.for(["disconnect", "detach"] as const)(
    "by %s() can stop waiting for input that is not being read, and loses none of it",
    async (letGo) => {
      const command = sh(`until [ -e ${letGo} ]; do sleep 0.02; done; wc -c`);
      const job = await box.processes.start({ ...piped, command });
      const written = job.write(Buffer.alloc(12 * MiB));
      const abort = new AbortController();
      const leaving = job[letGo]({ signal: abort.signal });
      await job.status();
      abort.abort();
      await expect(leaving).rejects.toMatchObject({ code: "WAIT_ABORTED", effect: "unknown" });

      const ends: string[] = [];
      const left = job[letGo]().then(() => ends.push("left"));
      await job.status();
      ends.push("read");
      await box.writeTextFile(letGo, "");
      await Promise.all([written, left]);
      expect(ends).toEqual(["read", "left"]);
      const again = await box.processes.reopen(job.reference(), { from: "start" });
      if (letGo === "disconnect") await again.closeStdin();
      expect(Number(await textOf(again.output()))).toBe(12 * MiB);
    },
  );

  it("cannot be followed by reopening with a wrong reference or cursor", async () => {
    const job = await box.processes.start({ command: ["echo"] });
    await job.wait();
    const reference = job.reference();
    const invalid = refusal("INVALID_ARGUMENT");
    await expect(box.processes.reopen({ ...reference, id: "0".repeat(24) })).rejects.toMatchObject(
      refusal("NOT_FOUND"),
    );
    await expect(box.processes.reopen({ ...reference, id: "../x" })).rejects.toMatchObject(invalid);
    await expect(box.processes.reopen({ ...reference, sandboxId: "x" })).rejects.toMatchObject(
      invalid,
    );
    await expect(box.processes.reopen(reference, { from: 2 })).rejects.toMatchObject(invalid);
    await expect(box.terminals.reopen(reference)).rejects.toMatchObject(invalid);
  });
});

describe("starting", () => {
  it("with a key joins the first start from any client, unless the input differs", async () => {
    const { cwd } = await workplace(box);
    const input = { command: sh("echo x >>n; cat n"), cwd };
    const keyed = { idempotencyKey: "build-1" };
    await using second = await Beachside.connect(setup);
    const same = await second.sandboxes.get(box.reference);
    const jobs = await Promise.all(
      [box, box, same].map((each) => each.processes.start(input, keyed)),
    );
    for (const job of jobs) expect(await textOf(job.output())).toBe("x\n");
    expect(await box.readTextFile(`${cwd}/n`)).toBe("x\n");
    await expect(box.processes.start({ command: ["true"] }, keyed)).rejects.toMatchObject(
      refusal("CONFLICT"),
    );
  });

  it("with a key works at the second try when the first was refused", async () => {
    const start = () =>
      box.processes.start(
        { command: ["cat"], stdin: "pipe", cwd: "later" },
        { idempotencyKey: "k" },
      );
    await expect(start()).rejects.toMatchObject({ effect: "none", reason: "ENOENT" });
    await box.makeDirectory("later");
    const job = await start();
    await job.closeStdin();
    expect([(await job.wait()).exitCode, job.state]).toEqual([0, "exited"]);
  });

  it("with a key that conflicts leaves the first process usable in that client", async () => {
    const keyed = { idempotencyKey: "server" };
    const reference = (await box.processes.start(piped, keyed)).reference();
    await using second = await Beachside.connect(setup);
    const same = await second.sandboxes.get(box.reference);
    await expect(same.processes.start({ command: ["true"] }, keyed)).rejects.toThrow();
    const job = await same.processes.reopen(reference);
    await job.closeStdin();
    expect((await job.wait()).exitCode).toBe(0);
  });

  it.each([
    { command: [] },
    { command: ["a\0b"] },
    { command: ["true"], stdin: "inherit" },
    { command: ["true"], env: { "A=B": "c" } },
    { command: ["true"], output: { mode: "stream" }, maxOutputBytes: 1 },
  ])("refuses %j", async (input) => {
    await expect(box.processes.start(input as never)).rejects.toMatchObject(
      refusal("INVALID_ARGUMENT"),
    );
  });
});

it.for([{}, { onOutput() {} }])(
  "observing a command gives null without waiting for it, and then its result: %o",
  async (options) => {
    const { cwd, go } = await workplace(box);
    const command = sh(`${until("go")}; echo done`);
    const operation = await box.submitExec({ command, cwd }, options);
    const promptly = () => ({ signal: AbortSignal.timeout(19_000) });
    expect(await operation.observe(promptly())).toBeNull();
    const stop = new AbortController();
    const waiting = operation.wait({ signal: stop.signal }).catch(() => {});
    await box.fileExists(cwd);
    expect(await operation.observe(promptly())).toBeNull();
    stop.abort();
    await waiting;

    await go();
    await using other = await Beachside.connect(setup);
    const output = async () => (await other.operations.observe(operation.reference))?.stdoutText();
    await expect.poll(output, patiently).toBe("done\n");
  },
);

it("a process ends with its sandbox: terminating succeeds, and waiting finds no exit code", async () => {
  const doomed = await client.sandboxes.create();
  const [ended, awaited] = [
    await doomed.processes.start(piped),
    await doomed.processes.start(piped),
  ];
  await doomed.destroy();
  await expect(awaited.wait()).rejects.toMatchObject({ code: "NO_EXIT_CODE" });
  await ended.terminate();
  expect(await ended.status()).toEqual({ state: "failed", exitCode: null });
});
