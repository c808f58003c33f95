import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { sh } from "beachside";
import { prefixEnv, sealEnv, unsealEnv } from "beachside/adapter";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { unshared } from "../local/helpers.js";
import { call } from "../support/transport.js";
import {
  appears,
  guestOn,
  isRunning,
  MiB,
  pattern,
  request,
  RUNTIMES,
  until,
  WAYS,
} from "./support.js";

const tricky = fc.constantFrom(...Array.from("'\"\\$`\n\r\t *?~!#%-=;&|(){}\x01\x7fé日😀a"));
const text = fc
  .oneof(fc.string({ unit: tricky }), fc.string({ unit: "binary" }))
  .map((s) => s.replaceAll("\0", ""));

describe.each(WAYS)("by $way", (image) => {
  test("any arguments, variable, directory and input arrive exactly, and any bytes return", async () => {
    const { run, at } = guestOn(image);
    const script = `printf '%s\\0' "$@" "$VALUE" "$PWD"; cat >&2`;
    const input = fc.uint8Array({ maxLength: 2000, size: "max" });
    await fc.assert(
      fc.asyncProperty(fc.array(text), text, text, input, async (args, VALUE, name, stdin) => {
        const cwd = `-${name.replaceAll("/", "")}`;
        mkdirSync(at(cwd), { recursive: true });
        const output = await run(["sh", "-c", script, "sh", ...args], {
          env: { VALUE },
          cwd,
          stdin,
        });
        expect(output.text.split("\0")).toEqual([...args, VALUE, realpathSync(at(cwd)), ""]);
        expect(output.stderr).toEqual(Buffer.from(stdin));
      }),
      { seed: 11, numRuns: 8 },
    );
  });

  test("keeps the start or the end of an endless writer's output in bounded space", async () => {
    const { run, transport } = guestOn(image);
    const env = { SHM: `/dev/shm/.beachside-${process.getuid!()}/${transport.sandboxId}` };
    const script =
      'echo first; head -c 30000000 /dev/zero; du -skc "$HOME/../records" "$TMPDIR" "$SHM" 2>&- | tail -n 1 >used; echo last';
    for (const [keep, text] of [
      ["start", "first"],
      ["end", "last\n"],
    ] as const) {
      expect(await run(script, { keep, maxOutputBytes: 5, env })).toMatchObject({
        text,
        truncated: true,
        exitCode: 0,
      });
      expect(parseInt(readFileSync(`${transport.home}/used`, "utf8"))).toBeLessThan(5000);
    }
  });

  test.each(["start", "end"] as const)(
    "a background child neither holds it up nor dies, keeping the %s",
    async (keep) => {
      const { run, at } = guestOn(image);
      const output = await run(`(${until("go")}; seq 90000 && : >alive) & printf 'up\\0'`, {
        keep,
      });
      expect(output).toMatchObject({ text: "up\0", truncated: false });
      writeFileSync(at("go"), "");
      await appears(at("alive"));
    },
  );

  test("the command can be interrupted, and killing its own group loses no result", async () => {
    const { run } = guestOn(image);
    expect(await run("echo a; kill -INT $$; echo b")).toMatchObject({ text: "a\n", exitCode: 130 });
    const killed = await run("echo a; kill -9 0");
    expect(killed).toMatchObject({ text: "a\n", stderr: Buffer.alloc(0), exitCode: 137 });
  });

  test("no variable of the command's or the sandbox's breaks the wrapper, and none of its own leak", async () => {
    const { run } = guestOn({ ...image, env: { PATH: "/nowhere", IFS: "a1", CDPATH: "/usr" } });
    expect((await run('echo "$PATH"')).text).toBe("/nowhere\n");
    const env = { PATH: "", IFS: "/", HOME: "/none", OPTIND: "x", UID: "u", bs_dir: "d" };
    const lines = (await run(["/usr/bin/env"], { env })).text.split("\n");
    expect(lines).toEqual(
      expect.arrayContaining(Object.entries(env).map((pair) => pair.join("="))),
    );
    expect(lines.filter((line) => line.startsWith("bs_"))).toEqual(["bs_dir=d"]);
  });

  test("cancelling ends every descendant before it is reported", async () => {
    const { commands, result, at, read } = guestOn(image);
    const escapee = `echo $$ >child.new; mv child.new child; exec sleep 600`;
    const launch = request(`echo before; (env -i setsid sh -c '${escapee}' &); exec sleep 600`);
    expect(await commands.start(launch, 0, call)).toMatchObject({ state: "running" });
    await appears(at("child"));
    await commands.cancel(launch.id, call);
    expect(isRunning(read("child"))).toBe(false);
    expect(await result(launch)).toMatchObject({ text: "before\n", cause: "cancel" });
  });
});

describe.each(RUNTIMES)("by $way", (image) => {
  test("a deadline ends a command that outlasts the hold, by SIGKILL if it ignores SIGTERM", async () => {
    const { commands, result } = guestOn(image);
    const launch = request("trap '' TERM; sleep 600", { deadlineSeconds: 0.3 });
    expect(await commands.start(launch, 0, call)).toMatchObject({ state: "running" });
    expect(await result(launch)).toMatchObject({ cause: "timeout" });
  });

  test("a signal is told from an exit code", async () => {
    const { run } = guestOn(image);
    expect(await run("kill -9 $$")).toMatchObject({ exitCode: 137, signal: "SIGKILL" });
    expect(await run("exit 137")).toMatchObject({ exitCode: 137, signal: null });
  });

  test("variables come from the adapter or under a prefix, and a command's own come last", async () => {
    const { run, transport } = guestOn({ ...image, env: prefixEnv({ A: "a\nb", PATH: "/none" }) });
    const sealed = sealEnv({ B: "sealed", C: "sealed", LD_PRELOAD: "" });
    Object.assign(transport, { env: async () => unsealEnv(sealed) });
    const script = 'echo "$A $PATH $B $C ${BEACHSIDE_ENV_A-unset}"';
    expect((await run(script, { env: { C: "own" } })).text).toBe("a\nb /none sealed own unset\n");
    expect(() => unsealEnv({ ...sealed, key: sealEnv({}).key })).toThrow("removed or changed");
  });

  test("every command and its leftovers can be ended at once", async () => {
    const [{ run, commands }, neighbour] = [guestOn(image), guestOn(image)];
    const script = "setsid sleep 600 >/dev/null 2>&1 & echo $!";
    const pids = [await run(script), await run(script), await neighbour.run(script)];
    await commands.endAll!(call);
    expect(pids.map(({ text }) => isRunning(text))).toEqual([false, false, true]);
  });

  test("a plain command is one request, even at its worst", async () => {
    const { run, transport } = guestOn({ ...image, channel: undefined });
    await run("true");
    transport.requests.length = 0;
    const flood = "head -c 2000000 /dev/zero; head -c 2000000 /dev/zero >&2";
    const output = await run(flood, {
      env: { A: "a'".repeat(8000) },
      stdin: pattern(600),
      maxOutputBytes: MiB - 100,
    });
    expect([output.stdout.length, output.stderr.length]).toEqual([MiB / 2 - 50, MiB / 2 - 50]);
    expect(transport.requests).toHaveLength(1);
  });

  test.each([
    [4, 6, 4, 6, false],
    [4, 7, 4, 6, true],
    [20, 2, 8, 2, true],
    [0, 11, 0, 10, true],
    [9, 9, 5, 5, true],
  ])(
    "of %i and %i bytes, a limit of 10 keeps %i and %i",
    async (out, err, keptOut, keptErr, truncated) => {
      const { run } = guestOn(image);
      for (const keep of ["start", "end"] as const) {
        const output = await run(`head -c ${out} /dev/zero; head -c ${err} /dev/zero >&2`, {
          keep,
          maxOutputBytes: 10,
        });
        expect([output.stdout.length, output.stderr.length, output.truncated]).toEqual([
          keptOut,
          keptErr,
          truncated,
        ]);
      }
    },
  );

  test("large input and 16 MiB of output leave no file behind", async () => {
    const { run, transport } = guestOn({ ...image, channel: undefined });
    const stdin = pattern(MiB);
    const script = `${"# padding\n".repeat(20_000)}cat >in; for i in $(seq 16); do cat in; done`;
    const output = await run(script, { stdin, maxOutputBytes: 16 * MiB });
    expect(output.truncated).toBe(false);
    expect(output.stdout.equals(Buffer.concat(Array(16).fill(stdin)))).toBe(true);
    const files = transport.requests.filter(({ kind }) => kind !== "run");
    expect(new Set(files.map(({ text }) => existsSync(text)))).toEqual(new Set([false]));
  });

  test("where scripts are recorded, variables and input stay out of them", async () => {
    const { run, transport } = guestOn({ ...image, channel: undefined, recordsScripts: true });
    const scriptWith = async (secret: string) => {
      expect(
        (await run('cat; printf "$A"', { env: { A: secret }, stdin: Buffer.from(secret) })).text,
      ).toBe(secret + secret);
      return transport.requests.at(-1)!.text.replaceAll(/[0-9a-f]{24}|\d{6}/g, "");
    };
    await run("true");
    expect(await scriptWith("one secret")).toBe(await scriptWith("quite another secret"));
  });

  test("loads the sandbox's variables, which the command's own override", async () => {
    const { run, at } = guestOn({ ...image, envFile: ".env file" });
    writeFileSync(at(".env file"), "export A=box B=box PATH=/nowhere\n");
    expect((await run('echo "$A $B $PATH"', { env: { B: "own" } })).text).toBe(
      "box own /nowhere\n",
    );
  });

  test("a program's name is never taken for an option, an assignment or a built-in", async () => {
    const { run } = guestOn(image);
    for (const program of ["-c", "A=b", "exit"]) {
      expect((await run([program, "5"])).exitCode).toBe(127);
      expect((await run([program, "5"], { env: { A: "a" } })).exitCode).toBe(127);
    }
  });

  test("reopening /dev/stdout loses nothing", async () => {
    expect((await guestOn(image).run("echo a; echo b >/dev/stdout; echo c")).text).toBe(
      "a\nb\nc\n",
    );
  });

  test("no process shows a script's text, for pkill -f to match", async () => {
    const needle = `needle-${randomUUID()}`;
    expect((await guestOn(image).run(`pgrep -f ${needle} || echo none`)).text).toBe("none\n");
  });

  test("a working directory that is missing or a file is refused, and nothing runs", async () => {
    const { run, at } = guestOn(image);
    writeFileSync(at("file"), "");
    await expect(run(': >"$HOME/ran"', { cwd: "none" })).rejects.toMatchObject({
      code: "NOT_FOUND",
      reason: "ENOENT",
      effect: "none",
    });
    await expect(run(': >"$HOME/ran"', { cwd: "file" })).rejects.toMatchObject({
      reason: "ENOTDIR",
      effect: "none",
    });
    expect(existsSync(at("ran"))).toBe(false);
  });

  test("tells whether a port is listening", async () => {
    const guest = guestOn(image);
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address() as AddressInfo;
    expect(await guest.isListening(port, 0, call)).toBe(true);
    await once(server.close(), "close");
    expect(await guest.isListening(port, 0, call)).toBe(false);
  });

  test("records in the home are out of git's sight, and outlive git clean", async () => {
    const { run, transport } = guestOn(image);
    transport.recordsDirectory = ".local/state/beachside";
    const keyed = { id: "c".repeat(24), fingerprint: "f" };
    const script = 'git init -q .; echo x >>"$TMPDIR/n"; git status --porcelain; cat "$TMPDIR/n"';
    expect((await run(script, keyed)).text).toBe("x\n");
    expect((await run("git clean -xfd")).text).toBe("Removing .local/\n");
    expect((await run(script, keyed)).text).toBe("x\n");
  });
});

test("an image that lacks a tool is told which", async () => {
  const { run, at } = guestOn({ shell: "dash", tools: "busybox" });
  rmSync(at("../bin/setsid"));
  await expect(run("true")).rejects.toMatchObject({
    code: "UNSUPPORTED",
    effect: "none",
    message: expect.stringContaining("setsid"),
  });
});

test("a SIGKILL is put down to memory only if the kernel has counted such a kill", async () => {
  const { run, transport } = guestOn({ channel: "stdio" });
  const counter = "/sys/fs/cgroup/memory.events";
  const count = (kills: number) => `printf 'oom 0\\noom_kill ${kills}\\n' >${counter}`;
  const channel = transport.channel as unknown as { open: (script: string) => unknown };
  const { open } = channel;
  // In a mount namespace of its own, where the test keeps the count.
  const behind = unshared("--mount", ["mount -t tmpfs counts /sys/fs/cgroup", count(0)]);
  channel.open = (script) => open(sh`exec ${behind} sh -c ${script}`);
  expect(await run("kill -9 $$")).toMatchObject({ cause: "exit" });
  // Its keeper has read the count by the time that it delivers input.
  const killed = await run(`cat; ${count(1)}; kill -9 $$`, { stdin: Buffer.from("x") });
  expect(killed).toMatchObject({ cause: "memory", signal: "SIGKILL" });
});
