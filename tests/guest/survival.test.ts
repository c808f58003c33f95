// What the runtime must come through: a cut channel, and whatever a command does to its machine.
import { Duplex } from "node:stream";
import { Beachside, type SandboxHandle } from "beachside";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { Machine } from "../../src/host/index.js";
import { failure, sh, untilFile } from "../fleets/support.js";
import { textOf } from "../processes/support.js";
import { localSetup } from "../support/local.js";

const setup = localSetup();
const client = await Beachside.connect(setup);
const box = await client.sandboxes.create();
afterAll(() => client.close());

const said = async (sandbox: SandboxHandle, script: string) =>
  (await sandbox.exec(sh(script))).stdoutText();
/** In a script, the pid of its keeper's parent. */
const HELPER = `$(cut -d' ' -f4 /proc/$PPID/stat)`;

/** Ends a channel at the nth write or read from now, after half of its bytes or none. */
function cutAt(nth: number, keepsHalf: boolean) {
  const { open } = Machine.prototype as { open: Function };
  let left = nth;
  const spy = vi.spyOn(Machine.prototype, "open");
  spy.mockImplementation(async function (this: Machine, ...args) {
    const real: Duplex = await open.apply(this, args);
    const pass = (bytes: Buffer, onward: (part: Buffer) => unknown) => {
      if (left-- !== 0) return onward(bytes);
      if (keepsHalf) onward(bytes.subarray(0, bytes.length >> 1));
      return cut.destroy();
    };
    const cut: Duplex = new Duplex({
      read() {},
      write: (bytes, _, done) => (pass(bytes, (part) => real.write(part)), done()),
      destroy: (_, done) => (real.destroy(), done(null)),
    });
    real.on("data", (bytes) => cut.destroyed || pass(bytes, (part) => cut.push(part)));
    real.on("end", () => cut.destroy());
    return cut as never;
  });
  return { hasStruck: () => left < 0, [Symbol.dispose]: () => spy.mockRestore() };
}

const WORK = {
  async command(sandbox: SandboxHandle, file: string) {
    expect(await said(sandbox, `echo x >>${file}; cat ${file}`)).toBe("x\n");
  },
  async "live command"(sandbox: SandboxHandle, file: string) {
    let heard = "";
    const script = `echo x >>${file}; echo a; sleep 0.02; echo b`;
    await sandbox.exec(sh(script), { onOutput: ({ text }) => (heard += text) });
    expect(heard).toBe("a\nb\n");
  },
  // A second write of the same file would be refused.
  write: (sandbox: SandboxHandle, file: string) => sandbox.writeTextFile(file, "x\n"),
  async process(sandbox: SandboxHandle, file: string) {
    const job = await sandbox.processes.start({ ...sh(`tee -a ${file}`), stdin: "pipe" });
    await job.write("x\n");
    await job.closeStdin();
    expect([await textOf(job.output()), (await job.wait()).exitCode]).toEqual(["x\n", 0]);
  },
};

test.each(Object.entries(WORK))(
  "a %s takes effect once, wherever the channel is cut",
  async (name, work) => {
    for (let turn = 0; ; turn += 1) {
      const file = `${name.replace(" ", "-")}-${turn}`;
      await using fresh = await Beachside.connect(setup);
      const same = await fresh.sandboxes.get(box.reference);
      {
        using cut = cutAt(turn >> 1, turn % 2 === 1);
        await work(same, file);
        if (!cut.hasStruck()) return expect(turn).toBeGreaterThanOrEqual(6);
      }
      expect([turn, await box.readTextFile(file)]).toEqual([turn, "x\n"]);
    }
  },
);

test.each([
  ["kills the helper", `kill -9 ${HELPER}`],
  ["kills Python and cat by name", "pkill -9 python; pkill -9 -f 'pytho[n]'; pkill -9 -x cat"],
  ["asks everything to end", "trap '' TERM; kill -TERM -1"],
  ["empties /tmp", "find /tmp /dev/shm -mindepth 1 -delete"],
  ["empties the records", "rm -rf /var/lib/beachside/*"],
  ["closes our directories", "chmod -R 0 /tmp/.beachside* /var/lib/beachside/*"],
])("a command that %s harms no other, and nothing runs twice", async (name, harm) => {
  const sandbox = await client.sandboxes.create();
  onTestFinished(() => sandbox.destroy().then(() => {}));
  const keyed = () =>
    sandbox.exec(sh("echo x >>runs; cat runs"), { idempotencyKey: name, check: false });
  await keyed();
  const bystander = await sandbox.processes.start({
    ...sh(`trap '' TERM; : >up; ${untilFile("go")}; echo safe`),
  });
  expect(await said(sandbox, `${untilFile("up")}; echo y >>harms; ${harm}; : >go; cat harms`)).toBe(
    "y\n",
  );
  expect(await textOf(bystander.output())).toBe("safe\n");
  await keyed().catch((error) => expect(error).toMatchObject({ effect: "applied" }));
  expect(await said(sandbox, "cat runs harms")).toBe("x\ny\n");
});

test("a command that kills its own keeper has no exit code, and leaves nothing running", async () => {
  const error = await failure(box.exec(sh("echo $$ >orphan; kill -9 $PPID; exec sleep 600")));
  expect(error.code).toBe("NO_EXIT_CODE");
  expect(await said(box, `grep -s '^State:.[^Z]' /proc/$(cat orphan)/status; echo next`)).toBe(
    "next\n",
  );
});

test("terminate() ends a process whose keeper has been killed", async () => {
  const job = await box.processes.start(
    sh("trap '' TERM; echo $$ $PPID >p.new; mv p.new pids; exec sleep 600"),
  );
  await said(box, `${untilFile("pids")}; kill -9 $(cut -d' ' -f2 pids)`);
  await job.terminate();
  expect(await said(box, `grep -s '^State:.[^Z]' /proc/$(cut -d' ' -f1 pids)/status || :`)).toBe(
    "",
  );
  expect(job.state).toBe("failed");
});

test("with no process to be had, a command is refused with the cause, and files still work", async () => {
  await using sandbox = await client.sandboxes.create();
  await said(
    sandbox,
    `for pid in $PPID ${HELPER}; do prlimit --nproc=1 --pid $pid; done; echo a >file`,
  );
  for (const _ of ["a keeper's fork", "the helper's"]) {
    const error = await failure(sandbox.exec(["true"]));
    expect(error).toMatchObject({ code: "CAPACITY", effect: "none", reason: "EAGAIN" });
  }
  expect(await sandbox.readTextFile("file")).toBe("a\n");
});

test("a command that is cut short by a stop still shows what it wrote", async () => {
  const lifecycle = { suspension: { preserve: "filesystem" } } as const;
  await using other = await Beachside.connect(localSetup({ lifecycle }));
  const sandbox = await other.sandboxes.create();
  const submitted = await sandbox.submitExec(sh("echo partial; exec sleep 600"));
  await said(sandbox, untilFile("/var/lib/beachside/*/*.out"));
  await sandbox.suspend();
  await sandbox.resume();
  const error = await failure(submitted.wait());
  expect([error.code, error.output?.stdoutText()]).toEqual(["NO_EXIT_CODE", "partial\n"]);
});

test("writes that are not awaited one by one go together, in order", async () => {
  const job = await box.processes.start({ command: ["cat"], stdin: "pipe" });
  const sent = new Set<string>();
  const note = ({ operation, id }: { operation?: string; id: string }) =>
    operation === "process.control" && sent.add(id);
  client.on("transition", note);
  const lines = Array.from({ length: 200 }, (_, index) => `${index}\n`);
  await Promise.all([...lines.map((line) => job.write(line)), job.closeStdin()]);
  expect(await textOf(job.output())).toBe(lines.join(""));
  expect(sent.size).toBe(2);
});

test("output past 16 MiB is an error that holds the start, unless a limit was named", async () => {
  const command = ["head", "-c", "16777217", "/dev/zero"];
  const error = await failure(box.exec(command));
  expect([error.code, error.effect, error.output?.stdout.length]).toEqual([
    "OUTPUT_CAPACITY",
    "applied",
    2 ** 24,
  ]);
  expect((await box.exec({ command, keep: "end" })).stdout.length).toBe(2 ** 20);
});
