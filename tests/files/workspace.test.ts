import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { connect, type Socket } from "node:net";
import { dirname } from "node:path";
import { buffer } from "node:stream/consumers";
import { Beachside, type BeachsideClient, type FileWatch, type SandboxHandle } from "beachside";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { localSetup, tempRoot } from "../support/local.js";
import { startSimulator } from "../support/providers.js";
import { collect, eventually, MiB, pattern, refusal, shellOf } from "./support.js";

const setup = localSetup();
let client: BeachsideClient;
let box: SandboxHandle;
const sh = shellOf(() => box);

beforeAll(async () => {
  client = await Beachside.connect(setup);
  box = await client.sandboxes.create();
});
afterAll(() => client.close());

describe("editFile", () => {
  test.each([
    ["a\nb\n", "a\nb", "x\ny", "x\ny\n"],
    ["a\r\nb\r\n", "b", "x\ny", "a\r\nx\r\ny\r\n"],
    ["a\r\nb\r\n", "\nb", "", "a\r\n"],
    ["a\r\nb\nc\r\nd", "b\nc", "x\ny", "a\r\nx\ny\r\nd"],
    ["a\r\nb\nc\r\nd", "c\nd", "x\ny", "a\r\nb\nx\r\ny"],
    ["\uFEFFé.*", ".*", "\\1", "\uFEFFé\\1"],
  ])("in %j replaces %j with %j", async (before, find, replace, after) => {
    await box.writeTextFile("edited", before, { overwrite: true });
    await box.editFile("edited", { find, replace });
    expect(await box.readTextFile("edited")).toBe(after);
  });

  test("refuses what is ambiguous, empty, missing or too large", async () => {
    await sh("printf aaa >three; truncate -s 65M huge");
    await refusal(
      box.editFile("three", { find: "aa", replace: "" }),
      "CONFLICT",
      "several-matches",
    );
    await refusal(box.editFile("three", { find: "", replace: "b" }), "INVALID_ARGUMENT");
    await refusal(box.editFile("none", { find: "a", replace: "b" }), "NOT_FOUND", "ENOENT");
    await refusal(box.editFile("huge", { find: "a", replace: "b" }), "OUTPUT_CAPACITY");
    expect(await box.readTextFile("three")).toBe("aaa");
  });

  test("loses none of many edits made at once", async () => {
    const names = Array.from({ length: 30 }, (_, n) => `<${n}>`);
    await box.writeTextFile("shared", names.join(""));
    await Promise.all(names.map((find) => box.editFile("shared", { find, replace: "." })));
    expect(await box.readTextFile("shared")).toBe(".".repeat(30));
  });
});

describe("a transfer", () => {
  const filesIn = (root: string) =>
    fs
      .readdirSync(root, { recursive: true, encoding: "utf8" })
      .filter((path) => fs.statSync(`${root}/${path}`).isFile())
      .sort();

  test("leaves out what git would, either way", async () => {
    const [here, up, down] = [tempRoot(), tempRoot(), tempRoot()];
    const files = {
      ".gitignore": "\uFEFF*.log\r\nbuild/\r\n/top\r\n# note\r\n",
      "a [1]/.gitignore": "!keep.log\n!build/\n/only\ndeep/x\n*.TMP\n",
      ...Object.fromEntries(
        ["", "a [1]/", "a [1]/deep/", "b/"].flatMap((directory) =>
          ["x", "top", "only", "keep.log", "z.log", "z.tmp", "z.TMP", "build/out"].map((name) => [
            directory + name,
            "",
          ]),
        ),
      ),
    };
    for (const [path, text] of Object.entries(files)) {
      fs.mkdirSync(dirname(`${here}/${path}`), { recursive: true });
      fs.writeFileSync(`${here}/${path}`, text);
    }
    const git = (...args: string[]) =>
      execFileSync("git", [`--git-dir=${up}/git`, "--work-tree=.", ...args], {
        cwd: here,
        encoding: "utf8",
        env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" },
      });
    git("init", "-q");
    const kept = git("ls-files", "-z", "--others", "--exclude-standard").split("\0").slice(0, -1);
    expect(kept).toContain("a [1]/build/out");

    await box.uploadDirectory(here, "filtered", { gitignore: true });
    await box.downloadDirectory("filtered", `${up}/back`);
    await box.uploadDirectory(here, "whole");
    await box.downloadDirectory("whole", down, { gitignore: true, exclude: ["./b", "*.log"] });
    expect(filesIn(`${up}/back`)).toEqual(kept.sort());
    expect(filesIn(down)).toEqual(kept.filter((path) => !/^b\/|log$/.test(path)));
  });

  test("reports progress that rises to what it moved", async () => {
    const here = tempRoot();
    fs.writeFileSync(`${here}/small`, "12345");
    fs.writeFileSync(`${here}/large`, pattern(5 * MiB));
    for (const [total, transfer] of [
      [5 * MiB + 5, (options) => box.uploadDirectory(here, "counted", options)],
      [5 * MiB + 5, (options) => box.downloadDirectory("counted", tempRoot(), options)],
      [5 * MiB, (options) => buffer(box.readFileStream("counted/large", options))],
      [3 * MiB, (options) => box.writeFileStream("counted/new", [pattern(3 * MiB)], options)],
    ] satisfies [number, (options: object) => unknown][]) {
      const seen: number[] = [];
      await transfer({ onProgress: ({ bytes }: { bytes: number }) => seen.push(bytes) });
      expect([seen.at(-1), seen]).toEqual([total, seen.toSorted((a, b) => a - b)]);
    }
  });

  test("lists a directory too wide for one reply", async () => {
    const make = `import os\nopen('0', 'w')\nfor n in range(1, 13000): os.link('0', '%05d' % n + 'x' * 245)`;
    await using sim = await startSimulator("daytona");
    await using remote = await Beachside.connect(sim.adapter());
    const wide = await remote.sandboxes.create();
    await wide.makeDirectory("wide/z", { recursive: true });
    await wide.exec({ command: ["python3", "-c", make], cwd: "wide" });
    const names = (await collect(wide.walkFiles("wide"))).map(({ name }) => name);
    expect([names.length, new Set(names).size, names.at(-1)]).toEqual([13_001, 13_001, "z"]);
  });
});

describe("watchFiles", () => {
  /** Runs a script, and gives what the watch saw of it. */
  function observer(watch: FileWatch, root: string) {
    const events = watch[Symbol.asyncIterator]();
    let marks = 0;
    return async (script: string) => {
      const mark = `mark${marks++}`;
      await sh(`cd ${root}; ${script}; mkdir ${mark}`);
      const seen = new Set<string>();
      for (;;) {
        const { type, path } = (await events.next()).value;
        if (path === mark || type === "missed") return [...seen, ...(path === mark ? [] : [type])];
        seen.add(`${type} ${path}`);
      }
    };
  }

  test("tells what was created, modified and removed, through renames of directories", async () => {
    await sh("mkdir -p w1/old/in w1/node_modules; touch w1/old/in/f");
    await using watch = await box.watchFiles("w1", { exclude: ["node_modules"] });
    const during = observer(watch, "w1");
    expect(await during("echo x >>old/in/f; touch node_modules/x")).toEqual(["modified old/in/f"]);
    await box.writeTextFile("w1/old/in/f", "atomic", { overwrite: true });
    expect(await during("true")).toEqual(["modified old/in/f"]);
    expect(await during("mv old new")).toEqual([
      "removed old",
      "created new",
      "created new/in",
      "created new/in/f",
    ]);
    expect(await during("rm new/in/f; mv new ../gone; touch ../gone/x")).toEqual([
      "removed new/in/f",
      "removed new",
    ]);
  });

  test("says when it has missed events, and carries on", async () => {
    await box.makeDirectory("w2");
    await using watch = await box.watchFiles("w2");
    const during = observer(watch, "w2");
    const limit = "int(open('/proc/sys/fs/inotify/max_queued_events').read())";
    const flood = `touch a b; python3 -c "import os\nfor n in range(${limit}): os.utime('ab'[n % 2])"`;
    expect((await during(flood)).at(-1)).toBe("missed");
    expect(await during("rm a")).toEqual(["removed a"]);
    const killHelper =
      "kill -9 $(find /proc/[0-9]*/fd -lname '*inotify' 2>/dev/null | cut -d/ -f3)";
    expect(await during(killHelper)).toEqual(["missed"]);
    expect(await during("rm b")).toEqual(["removed b"]);
  });

  test("ends at its signal, and when its directory goes", async () => {
    await refusal(box.watchFiles("w3"), "NOT_FOUND", "ENOENT");
    await box.makeDirectory("w3");
    const controller = new AbortController();
    const aborted = collect(await box.watchFiles("w3", { signal: controller.signal }));
    const orphaned = collect(await box.watchFiles("w3"));
    controller.abort();
    expect(await aborted).toEqual([]);
    await box.removeFile("w3");
    expect(await orphaned).toEqual([{ type: "removed", path: "." }]);
    await eventually(async () =>
      expect(await sh("ls -l /proc/[0-9]*/fd 2>&1; true")).not.toContain("inotify"),
    );
  });
});

describe("forwardPort", () => {
  /** The first byte picks: e echoes, s sends until it is held back. */
  const SERVER = `
import socket, threading, time
def serve(peer):
    job = peer.recv(1)
    if job == b"e":
        while data := peer.recv(1 << 16): peer.sendall(data)
    if job == b"s":
        peer.settimeout(1)
        sent = 0
        try:
            while sent < 1 << 28: sent += peer.send(bytes(1 << 20))
        except socket.timeout: pass
        with open("sent", "w") as file: file.write(str(sent))
    peer.close()
server = socket.create_server(("127.0.0.1", 7000), backlog=128)
while True: threading.Thread(target=serve, args=(server.accept()[0],)).start()`;
  const dial = ({ port }: { port: number }) => connect({ host: "127.0.0.1", port });
  const echoes = async (socket: Socket, bytes: Buffer) =>
    (await buffer(socket.end(Buffer.concat([Buffer.from("e"), bytes])))).equals(bytes);
  const serve = async (where: SandboxHandle) => {
    await where.processes.start({ command: ["python3", "-c", SERVER] });
    await where.waitForPort(7000);
  };
  beforeAll(() => serve(box));

  test("keeps many connections apart", async () => {
    await using forward = await box.forwardPort(7000);
    const sizes = [0, 9 * MiB, ...Array.from({ length: 20 }, (_, n) => n * 999)];
    const whole = await Promise.all(sizes.map((size) => echoes(dial(forward), pattern(size))));
    expect(whole).toEqual(sizes.map(() => true));
  });

  test.runIf(process.getuid?.() === 0)("is closed to other users of the computer", async () => {
    await using forward = await box.forwardPort(7000);
    const ask = async (uid: number) => {
      const script = `
        $socket = IO::Socket::INET->new("127.0.0.1:${forward.port}") or $!{ECONNRESET} and exit or die;
        $SIG{PIPE} = "IGNORE"; print $socket "echo"; $socket->shutdown(1); print <$socket>`;
      const child = spawn("/usr/bin/perl", ["-MIO::Socket::INET", "-e", script], { uid, cwd: "/" });
      const [reply, [code]] = await Promise.all([buffer(child.stdout), once(child, "exit")]);
      return { reply: String(reply), code };
    };
    expect([await ask(0), await ask(65_534)]).toEqual([
      { reply: "cho", code: 0 },
      { reply: "", code: 0 },
    ]);
  });

  test("holds a server back for a slow reader, and loses nothing", async () => {
    await using forward = await box.forwardPort(7000);
    const socket = dial(forward).end("s");
    const sent = await eventually(async () => {
      const count = Number(await box.readTextFile("sent"));
      expect(count).toBeGreaterThan(0);
      return count;
    });
    expect(sent).toBeLessThan(2 ** 27);
    expect((await buffer(socket)).length).toBe(sent);
  });

  test("resets a connection that nothing answers, and those open when it closes", async () => {
    await using silent = await box.forwardPort(7001);
    await expect(buffer(dial(silent))).rejects.toMatchObject({ code: "ECONNRESET" });
    await refusal(box.forwardPort(7000, { localPort: silent.port }), "CONFLICT");

    const other = await Beachside.connect(setup);
    const forward = await (await other.sandboxes.get(box.id)).forwardPort(7000);
    const socket = dial(forward);
    socket.write("ex");
    await once(socket, "data");
    const reset = once(socket, "error");
    await other.close();
    expect(await reset).toMatchObject([{ code: "ECONNRESET" }]);
    await forward.close();
  });

  test("carries a connection across a cut channel", async () => {
    await using sim = await startSimulator("boxd");
    await using remote = await Beachside.connect(sim.adapter(), { reconcileSeconds: 90 });
    const far = await remote.sandboxes.create();
    await serve(far);
    await using forward = await far.forwardPort(7000);
    const socket = dial(forward);
    const bytes = pattern(4 * MiB);
    socket.write(Buffer.concat([Buffer.from("e"), bytes.subarray(0, 3 * MiB)]));
    await once(socket, "readable");
    const echoed = buffer(socket);
    const heal = sim.inject({ kind: "sever", afterMs: 0 });
    await eventually(() => expect(sim.requests.filter(({ open }) => open)).toEqual([]));
    heal();
    socket.end(bytes.subarray(3 * MiB));
    expect(bytes.equals(await echoed)).toBe(true);
  });
});

test("metrics count the sandbox's own processes", async () => {
  await using fresh = await client.sandboxes.create();
  const before = await fresh.metrics();
  const hog = "held = b'x' * (100 << 20)\nopen('ready', 'w')\nwhile True: pass";
  await fresh.processes.start({ command: ["python3", "-c", hog] });
  await eventually(async () => expect(await fresh.fileExists("ready")).toBe(true));
  await eventually(async () => expect((await fresh.metrics()).cpu.usedCores).toBeGreaterThan(0.04));
  expect(before.memory.usedBytes).toBeLessThan(100 * MiB);
  expect((await fresh.metrics()).memory.usedBytes).toBeGreaterThan(100 * MiB);
});
