import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { call } from "../support/transport.js";
import { appears, eventually, guestOn, IMAGES, MiB, pattern, request, until } from "./support.js";

const tricky = fc.constantFrom(...Array.from("'\"\\$`\n\r\t *?~!#%-=;&|(){}\x01\x7fé日😀a"));
const text = fc
  .oneof(fc.string({ unit: tricky }), fc.string({ unit: "binary" }))
  .map((s) => s.replaceAll("\0", ""));

describe.each(IMAGES)("under $shell", (image) => {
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
      { seed: 11, numRuns: 20 },
    );
  });

  test("works whichever way the script is handed over", async () => {
    const { run } = guestOn({ ...image, feed: image.feed === "stdin" ? "argument" : "stdin" });
    expect(await run("cat; echo hi; exit 3")).toMatchObject({ text: "hi\n", exitCode: 3 });
  });

  test("keeps the start or the end of an endless writer's output in bounded space", async () => {
    const { run, transport } = guestOn(image);
    const script =
      'echo first; head -c 30000000 /dev/zero; du -sk "$HOME" >"$HOME/used"; echo last';
    for (const [keep, text] of [
      ["start", "first"],
      ["end", "last\n"],
    ] as const) {
      expect(await run(script, { keep, maxOutputBytes: 5 })).toMatchObject({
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
      const output = await run(`(${until("go")}; seq 900000 && : >alive) & printf 'up\\0'`, {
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

  test("cancelling kills the whole group", async () => {
    const { commands, result, at } = guestOn(image);
    const launch = request(
      `(${until("never")}) & echo $! >child.new; echo before; mv child.new child; wait`,
    );
    expect(await commands.start(launch, 0, call)).toEqual({ state: "running" });
    await appears(at("child"));
    await commands.cancel(launch.id, call);
    expect(await result(launch.id)).toMatchObject({
      text: "before\n",
      exitCode: 137,
      timedOut: false,
    });
    await ends(at("child"));
  });
});

const ends = (pidFile: string) =>
  eventually(() => {
    const status = `/proc/${readFileSync(pidFile, "utf8").trim()}/status`;
    expect(existsSync(status) && !/State:\sZ/.test(readFileSync(status, "utf8"))).toBe(false);
  });

test.concurrent.for(["start", "end"] as const)(
  "a deadline kills the group and keeps the %s of the output",
  async (keep, { onTestFinished }) => {
    const { run, at } = guestOn({}, onTestFinished);
    const output = await run("sleep 500 & echo $! >child; echo before; wait", {
      keep,
      deadlineSeconds: 2,
    });
    expect(output).toMatchObject({ text: "before\n", timedOut: true, exitCode: null });
    await ends(at("child"));
  },
);

test("a command that outlasts the hold is reported running, and still meets its deadline", async () => {
  const { commands, result } = guestOn();
  const [slow, doomed] = [
    request(until("never")),
    request(until("never"), { deadlineSeconds: 0.2 }),
  ];
  await commands.start(doomed, 0, call);
  expect(await commands.start(slow, 1, call)).toEqual({ state: "running" });
  expect(await result(doomed.id)).toMatchObject({ timedOut: true });
  await commands.cancel(slow.id, call);
  await result(slow.id);
});

test("a plain command is one request, even at its worst", async () => {
  const { run, transport } = guestOn();
  const flood = "head -c 2000000 /dev/zero; head -c 2000000 /dev/zero >&2";
  const output = await run(flood, { env: { A: "a'".repeat(16_000) }, stdin: pattern(600) });
  expect([output.stdout.length, output.stderr.length]).toEqual([MiB / 2, MiB / 2]);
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
    const { run } = guestOn();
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

test("large input and 16 MiB of output travel as files, which are then removed", async () => {
  const { run, transport } = guestOn();
  const stdin = pattern(MiB);
  const script = `${"# padding\n".repeat(20_000)}cat >in; for i in $(seq 16); do cat in; done`;
  const output = await run(script, { stdin, maxOutputBytes: 16 * MiB });
  expect(output.truncated).toBe(false);
  expect(output.stdout.equals(Buffer.concat(Array(16).fill(stdin)))).toBe(true);
  const files = transport.requests.filter(({ kind }) => kind !== "run");
  expect(files.map(({ text }) => existsSync(text))).toEqual(Array(2 + 4).fill(false));
});

test("where scripts are recorded, variables and input stay out of them", async () => {
  const { run, transport } = guestOn({ recordsScripts: true });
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
  const { run, at } = guestOn({ envFile: ".env file" });
  writeFileSync(at(".env file"), "export A=box B=box PATH=/nowhere\n");
  expect((await run('echo "$A $B $PATH"', { env: { B: "own" } })).text).toBe("box own /nowhere\n");
});

test("a program's name is never taken for an option, an assignment or a built-in", async () => {
  const { run } = guestOn();
  for (const program of ["-c", "A=b", "exit"]) {
    expect((await run([program, "5"])).exitCode).toBe(127);
    expect((await run([program, "5"], { env: { A: "a" } })).exitCode).toBe(127);
  }
});

test("reopening /dev/stdout loses nothing", async () => {
  expect((await guestOn().run("echo a; echo b >/dev/stdout; echo c")).text).toBe("a\nb\nc\n");
});

test("no process of the wrapper shows the command's text, for pkill -f to match", async () => {
  const { run, transport } = guestOn();
  const ancestors = `pid=$PPID; until [ $pid -le 1 ] || [ $pid = ${process.pid} ]; do
    cat /proc/$pid/cmdline; pid=$(cut -d' ' -f4 /proc/$pid/stat); done # needle`;
  const { text } = await run(ancestors);
  expect(text).toContain("/bin/sh");
  expect(text + transport.requests[0]!.text).not.toContain("needle");
});

test("a working directory that is missing or a file is refused, and nothing runs", async () => {
  const { run, at } = guestOn();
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

test("a command with no background child ends without the search for its last byte", async () => {
  const { run, at } = guestOn({ shell: "dash", tools: "busybox" });
  rmSync(at("../bin/tr"));
  expect((await run("echo hi")).text).toBe("hi\n");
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

test("tells whether a port is listening", async () => {
  const guest = guestOn();
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  expect(await guest.isListening(port, 0, call)).toBe(true);
  await once(server.close(), "close");
  expect(await guest.isListening(port, 0, call)).toBe(false);
});

test("a search of the whole home does not find the command's own output, and git ignores it", async () => {
  const { run } = guestOn();
  const script =
    "echo needle >hay; cat hay; until grep -rqa needle .beachside/*/claims/*/out*; do sleep 0.02; done; grep -rI needle .";
  for (const keep of ["start", "end"] as const)
    expect((await run(script, { keep })).text).toBe("needle\n./hay:needle\n");
  expect((await run("git init -q . && git status --porcelain")).text).toBe("?? hay\n");
});
