import { randomUUID } from "node:crypto";
import { existsSync, lutimesSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { createGuest } from "beachside/adapter";
import { describe, expect, test } from "vitest";
import { call, kill } from "../support/transport.js";
import { appears, eventually, guestOn, isRunning, pattern, request, until } from "./support.js";

const COUNT = "echo x >>runs; cat runs";
const keyed = (sender = "1") => ({ id: "a".repeat(24), fingerprint: "one", sender });

// A keeper listens before it claims, so a racing call can meet it with no record, as here.
test("a running command with no record does not answer for other input under its key", async () => {
  const { commands, transport, at } = guestOn({ python: true });
  const launch = request(`touch started; ${until("go")}`, keyed());
  await commands.start(launch, 0, call);
  await appears(at("started"));
  const removed = await transport.execute(`find "$HOME/.." -name ${launch.id} -print -delete`);
  expect(removed).toContain(launch.id);
  await expect(commands.start({ ...launch, fingerprint: "two" }, 0, call)).rejects.toMatchObject({
    code: "CONFLICT",
  });
  writeFileSync(at("go"), "");
});

describe.each([
  { way: "with Python", python: true },
  { way: "without Python", python: false },
])("$way", (image) => {
  /** Its next request is the one that carries the command. */
  async function warmGuest() {
    const guest = guestOn(image);
    await guest.run("true");
    return { ...guest, late: () => guest.transport.requests.at(-1)!.text };
  }

  test.each(["replay", "concurrent-replay", "noise"] as const)(
    "a command runs once and answers truly despite %s",
    async (fault) => {
      const { run, transport, read } = await warmGuest();
      transport.inject(fault);
      expect((await run(`wc -c; ${COUNT}`, { stdin: pattern(10_000) })).text).toBe("10000\nx\n");
      expect(read("runs")).toBe("x\n");
    },
  );

  test.each(["lost-reply", "cut-reply"] as const)(
    "its result can be read after a %s",
    async (fault) => {
      const { commands, result, transport } = await warmGuest();
      const launch = request(`${COUNT}; exit 4`);
      transport.inject(fault);
      await expect(commands.start(launch, 100, call)).rejects.toMatchObject({ effect: "unknown" });
      expect(await result(launch)).toMatchObject({ text: "x\n", exitCode: 4 });
    },
  );

  test("a command whose keeper is killed is ended, reported lost, and not run again", async () => {
    const { commands, run, result, at, read } = guestOn(image);
    const launch = request(
      "echo x >>runs; echo $$ $PPID >pids.new; mv pids.new pids; exec sleep 600",
    );
    await commands.start(launch, 0, call);
    await appears(at("pids"));
    const [child, parent] = read("pids").split(" ").map(Number);
    // A shell's supervisor is several processes in one group.
    kill(-Number((await run(`cut -d' ' -f5 /proc/${parent}/stat`)).text));
    expect(await result(launch)).toMatchObject({ exitCode: null, cause: "lost" });
    expect(isRunning(child!)).toBe(false);
    expect(await commands.start(launch, 100, call)).toMatchObject({ cause: "lost" });
    expect(read("runs")).toBe("x\n");
  });

  test("claims go after a day, unless they are still in use", async () => {
    const { commands, result, at, transport } = guestOn(image);
    const [old, recent, running] = [request("echo"), request("echo"), request(until("go"))];
    await commands.start(old, 100, call);
    await commands.start(recent, 100, call);
    await commands.start(running, 0, call);
    const root = dirname(transport.home);
    for (const path of readdirSync(root, { recursive: true, encoding: "utf8" })) {
      const then = new Date(Date.now() - (path.includes(recent.id) ? 23 : 25) * 3_600_000);
      if (/\/[0-9a-f]{24}(\.out)?$/.test(path)) lutimesSync(`${root}/${path}`, then, then);
    }
    // Each new helper sweeps, and so does the shell once an hour.
    for (const { pid, role } of transport.processes()) if (role === "helper") kill(pid);
    await transport.execute('rm -f "$TMPDIR"/.beachside-*/*/swept-*');
    await eventually(() => commands.start(request("true"), 100, call));
    await eventually(async () => expect(await commands.observe(old, 0, call)).toBeNull());
    expect((await result(recent)).text).toBe("\n");
    writeFileSync(at("go"), "");
    expect((await result(running)).exitCode).toBe(0);
  });

  test.each(["cancel", "bar"] as const)(
    "a request that arrives after a %s does not run",
    async (how) => {
      const { commands, claims, transport, at, late } = await warmGuest();
      const launch = request(COUNT);
      transport.inject("lost-request");
      await expect(commands.start(launch, 100, call)).rejects.toMatchObject({ effect: "unknown" });
      const script = late();
      expect(await commands.observe(launch, 100, call)).toBeNull();
      await (how === "bar" ? claims.bar(launch, call) : commands.cancel(launch.id, call));
      await transport.execute(script);
      expect(existsSync(at("runs"))).toBe(false);
      expect(await commands.observe(launch, 0, call)).toMatchObject({ error: { effect: "none" } });
    },
  );

  test("barring one call of a key leaves the key to the next", async () => {
    const { claims, run } = guestOn(image);
    expect(await claims.bar(keyed("1"), call)).toBe(true);
    await expect(run(COUNT, keyed("1"))).rejects.toMatchObject({ effect: "none" });
    expect((await run(COUNT, keyed("2"))).text).toBe("x\n");
    expect(await claims.bar(keyed("2"), call)).toBe(false);
  });

  test("released output goes with the next command or a flush, and a late replay still does not run", async () => {
    const { commands, run, transport, read, late, result, flush } = await warmGuest();
    const [first, second] = [1, 2].map(() => request(`${COUNT}; exit 2`, { discardsOutput: true }));
    await commands.start(first!, 100, call);
    const replay = late();
    expect((await result(first!)).text).toBe("x\n");
    commands.release!(first!.id);
    await commands.start(second!, 100, call);
    await transport.execute(replay);
    const collected = { state: "collected", exitCode: 2 };
    expect(await commands.observe(first!, 0, call)).toMatchObject(collected);
    expect(read("runs")).toBe("x\nx\n");
    await run("echo kept", keyed());
    await flush!(call);
    expect(await commands.observe(second!, 0, call)).toMatchObject(collected);
    expect((await run("echo kept", keyed())).text).toBe("kept\n");
  });

  test("a keyed command keeps its output, and its key refuses other input", async () => {
    const { run, commands, transport } = guestOn(image);
    const input = { ...keyed(), stdin: pattern(100_000) };
    for (let repeat = 0; repeat < 2; repeat += 1)
      expect((await run(COUNT, input)).text).toBe("x\n");
    const other = request(COUNT, { ...input, fingerprint: "two" });
    const conflict = { code: "CONFLICT", effect: "none" };
    await expect(commands.start(other, 100, call)).rejects.toMatchObject(conflict);
    expect(await commands.observe(other, 0, call)).toMatchObject({ error: conflict });
    const uploads = transport.requests.filter(({ kind }) => kind === "upload");
    expect(new Set(uploads.map(({ text }) => existsSync(text)))).toEqual(new Set([false]));
  });

  test("a refused directory stays refused for a replay, but leaves a key free", async () => {
    const { commands, run, transport, at, late } = await warmGuest();
    const launch = request(COUNT, { cwd: "later" });
    transport.inject("lost-reply");
    await expect(commands.start(launch, 100, call)).rejects.toMatchObject({ effect: "unknown" });
    const replay = late();
    await expect(run(COUNT, { ...keyed(), cwd: "later" })).rejects.toMatchObject({
      code: "NOT_FOUND",
    });
    mkdirSync(at("later"));
    await transport.execute(replay);
    expect(await commands.observe(launch, 0, call)).toMatchObject({ error: { code: "NOT_FOUND" } });
    expect((await run(COUNT, { ...keyed(), cwd: "later" })).text).toBe("x\n");
  });

  test("with no directory on disk to be had, a command still runs once", async () => {
    const { run, transport } = guestOn({ ...image, env: { TMPDIR: `/dev/null/${randomUUID()}` } });
    transport.recordsDirectory = "/dev/null/records";
    for (const _ of [1, 2]) expect((await run(COUNT, keyed())).text).toBe("x\n");
  });

  test("a command that removes every record still gets its result, and the next one runs", async () => {
    const { commands, run } = guestOn(image);
    const launch = request('rm -rf ../records "$TMPDIR"/.beachside*; echo gone');
    // The shell path looks at the claim, and may do so just while there is none.
    await commands.start(launch, 100, call).catch(() => {});
    await eventually(async () =>
      expect(await commands.observe(launch, 0, call)).toMatchObject({
        exitCode: 0,
        state: "ended",
      }),
    );
    expect((await run("echo fine")).text).toBe("fine\n");
  });
});

test("the shell and the helper stand on the same claims", async () => {
  const { transport, run, commands, result, at, read } = guestOn();
  const hidden = (script: string) => transport.execute(script.replace("-v python3", "-v none"));
  const shell = createGuest({ ...transport, run: hidden }).commands;
  for (let race = 0; race < 4; race += 1) {
    const launch = request(`echo ${race} >>races; echo out`);
    const both = await Promise.all([shell, commands].map((port) => port.start(launch, 100, call)));
    expect(both).toMatchObject([
      { stdout: Buffer.from("out\n") },
      { stdout: Buffer.from("out\n") },
    ]);
  }
  expect(read("races")).toBe("0\n1\n2\n3\n");

  const slow = request(": >up; exec sleep 600");
  await shell.start(slow, 0, call);
  await appears(at("up"));
  await commands.cancel(slow.id, call);
  expect(await result(slow)).toMatchObject({ cause: "cancel" });
  expect((await run("echo fine")).text).toBe("fine\n");
});
