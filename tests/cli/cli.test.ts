import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { Beachside } from "beachside";
import { describe, expect, test, vi } from "vitest";
import { explain } from "../../src/cli/failure.js";
import { type CloudName, startSimulator } from "../support/providers.js";
import { terminal, until, user } from "./support.js";

vi.setConfig({ maxConcurrency: 3 });

const ONE_LINE = /^beachside: [^\n]+\n$/;
const GUEST_PROMPT = /^(?!host).*\$ *$/m;
const WAITER = ["sh", "-c", "echo up; exec sleep 600"];

async function sandboxesOf({ setup }: ReturnType<typeof user>) {
  await using client = await Beachside.connect(setup);
  return (await client.sandboxes.list()).items;
}

async function cloud(name: CloudName) {
  const simulator = await startSimulator(name);
  const variables = {
    [`${name.toUpperCase()}_API_KEY`]: `${simulator.apiKey}\r\n`,
    BOXD_ORG: (simulator.adapter().config as { org?: string }).org ?? "",
    no_grpc_proxy: "127.0.0.1",
  };
  const me = user(variables, ["--provider", name, "--endpoint", simulator.url]);
  return { simulator, me, [Symbol.asyncDispose]: () => simulator.close() };
}

describe.concurrent("run", () => {
  test("prints the command's output, exits with its code and leaves no sandbox", async () => {
    const me = user();
    expect(await me.run("run", "--", "sh", "-c", "printf hi; exit 3")).toMatchObject({
      code: 3,
      stdout: "hi",
      stderr: "",
    });
    expect(await sandboxesOf(me)).toEqual([]);
  });

  test("passes 10 MiB of binary input through, exactly", async () => {
    const input = randomBytes(10 * 2 ** 20);
    const { child, ended, bytes } = user().start("run", "cat");
    child.stdin.end(input);
    expect(await ended).toMatchObject({ code: 0, stderr: "" });
    expect(bytes().equals(input)).toBe(true);
  });

  test("shows output while the command runs, and does not wait for input that it never reads", async () => {
    const { child, ended, stdout } = user().start(
      "run",
      "sh",
      "-c",
      "echo name?; read name; echo $name >&2",
    );
    await until(() => expect(stdout()).toBe("name?\n"));
    child.stdin.write(`Zoë\n${"unread".repeat(2 ** 21)}`);
    expect(await ended).toMatchObject({ code: 0, stderr: "Zoë\n" });
  });

  test("leaves the command's own flags alone, and sets only the variables asked for", async () => {
    const script = 'printf "[%s]" "$PWD" "$A" "$MINE" "$OTHER" "$@"';
    const said = await user({ MINE: "it's", OTHER: "no" }).ok(
      "run",
      "-e",
      "A=b=c",
      "-e",
      "MINE",
      "--cwd",
      "/tmp",
      "sh",
      "-c",
      script,
      "sh",
      "--provider",
      "-e",
      "",
      "--",
      "-h",
    );
    expect(said).toBe("[/tmp][b=c][it's][][--provider][-e][][--][-h]");
  });

  test.for(["SIGINT", "SIGTERM"] as const)(
    "removes the sandbox on %s, and then dies of it",
    async (signal) => {
      const me = user();
      const { child, ended, stdout } = me.start("run", ...WAITER);
      await until(() => expect(stdout()).toBe("up\n"));
      expect(await sandboxesOf(me)).toHaveLength(1);
      process.kill(-child.pid!, signal);
      expect(await ended).toMatchObject({ signal, stderr: "" });
      expect(await sandboxesOf(me)).toEqual([]);
    },
  );

  test("removes the sandbox when its output's reader goes away", async () => {
    const me = user();
    const { child, ended } = me.start("run", "yes");
    child.stdout.once("data", () => child.stdout.destroy());
    expect(await ended).toMatchObject({ code: 141, stderr: "" });
    expect(await sandboxesOf(me)).toEqual([]);
  });

  test("removes a sandbox that appears after the interruption", async () => {
    await using boat = await cloud("boat");
    const release = boat.simulator.outside.hold();
    const { child, ended } = boat.me.start("run", ...WAITER);
    await until(() => expect(boat.simulator.resources().sandboxes).toHaveLength(1));
    child.kill("SIGINT");
    release();
    expect(await ended).toMatchObject({ signal: "SIGINT", stdout: "", stderr: "" });
    expect(boat.simulator.resources().sandboxes).toEqual([]);
  });

  test("gives up on a stuck clean-up at a later Ctrl-C", async () => {
    await using boat = await cloud("boat");
    boat.simulator.outside.hold();
    const { child, ended } = boat.me.start("run", ...WAITER);
    await until(() => expect(boat.simulator.resources().sandboxes).toHaveLength(1));
    await until(() => expect(child.kill("SIGINT")).toBe(false));
    expect(await ended).toMatchObject({ signal: "SIGINT", stderr: "" });
  });

  test("names a sandbox that it could not remove", async () => {
    await using boat = await cloud("boat");
    boat.simulator.inject({ kind: "refuse", status: 403, action: "destroy" });
    const { code, stderr } = await boat.me.run("run", "true");
    expect(code).toBe(125);
    expect(stderr).toMatch(ONE_LINE);
    expect(stderr).toContain(`${boat.simulator.resources().sandboxes[0]!.id} was not removed`);
  });

  test.for(["boat", "boxd", "e2b"] as const)(
    "works on %s, with a key that ends in a line break",
    async (name) => {
      await using there = await cloud(name);
      expect(await there.me.run("run", "--", "sh", "-c", "printf hi; exit 3")).toMatchObject({
        code: 3,
        stdout: "hi",
        stderr: "",
      });
      expect(there.simulator.effects.map(({ action }) => action)).toContain("create");
      expect(there.simulator.resources().sandboxes).toEqual([]);
    },
  );
});

describe.concurrent("sandboxes that stay", () => {
  test.for(["local", "daytona"] as const)(
    "go through their whole life by id on %s",
    { timeout: 300_000 },
    async (name) => {
      await using there = name === "local" ? undefined : await cloud(name);
      const { ok, run, json, cwd } = there?.me ?? user();
      const id = await ok("create", "-l", "team=a b", "-e", "WHO=me", "--lifetime", "2h");
      expect(await ok("ls")).toMatch(
        new RegExp(
          `^ID +STATE +CREATED +EXPIRES +LABELS\n${id}  running  \\d+[sm] ago +in 2h +team=a b$`,
        ),
      );
      fs.writeFileSync(join(cwd, "note"), "kept ");
      await ok("cp", "note", `${id}:`);
      expect(await json("renew", id, "--lifetime", "1d")).toEqual({
        id,
        expiresAt: expect.toSatisfy((at) => Date.parse(at) > Date.now() + 23 * 3_600_000),
      });

      expect(await ok("suspend", id)).toBe(`${id}  ${name === "local" ? "paused" : "archived"}`);
      expect(await run("exec", id, "true")).toMatchObject({
        code: 125,
        stderr: expect.stringContaining("`beachside resume`"),
      });
      expect(await ok("resume", `${id}\r`)).toBe(`${id}  running`);
      expect(await ok("exec", id, "-e", "END=!", "--", "sh", "-c", "cat note; echo $WHO$END")).toBe(
        "kept me!",
      );

      const copy = await ok("fork", id);
      expect(await ok("exec", copy.slice(0, -1), "cat", "note")).toBe("kept");
      expect(await json("rm", copy.slice(0, -1))).toEqual([{ id: copy, state: "deleted" }]);

      const saved = await ok("snapshot", id);
      expect(await ok("snapshot", "ls")).toMatch(new RegExp(`^ID .*\n${saved}  ready .* ${id}$`));
      expect(await json("rm", id)).toEqual([{ id, state: "deleted" }]);
      expect(await ok("run", "--snapshot", saved, "cat", "note")).toBe("kept");
      expect(await ok("snapshot", "rm", saved)).toBe(`${saved}  deleted`);
      expect(await Promise.all([json("ls"), json("snapshot", "ls")])).toEqual([[], []]);
    },
  );

  test("an interrupted exec ends its command and spares the sandbox", async () => {
    const me = user();
    await using client = await Beachside.connect(me.setup);
    await using box = await client.sandboxes.create();
    const { child, ended, stdout } = me.start(
      "exec",
      box.id,
      "sh",
      "-c",
      "trap 'touch ended; exit' TERM; echo up; sleep 600 & wait",
    );
    await until(() => expect(stdout()).toBe("up\n"));
    child.kill("SIGINT");
    expect(await ended).toMatchObject({ signal: "SIGINT", stderr: "" });
    expect(await box.fileExists("ended")).toBe(true);
  });

  test("cp copies files and trees both ways, with their modes and links", async () => {
    const me = user();
    const at = (path: string) => join(me.cwd, path);
    await using client = await Beachside.connect(me.setup);
    await using box = await client.sandboxes.create();
    const bytes = Buffer.from([255, 0, 13, 10]);
    fs.mkdirSync(at("my app/bin"), { recursive: true });
    fs.writeFileSync(at("my app/bin/é:1"), bytes, { mode: 0o700 });
    fs.symlinkSync("bin/é:1", at("my app/link"));
    fs.writeFileSync(at("old"), "replace me");
    fs.symlinkSync("through", at("alias"));

    await Promise.all([
      me.ok("cp", "my app", `${box.id}:~`),
      me.ok("cp", "my app/.", `${box.id}:/tmp`),
      me.ok("cp", "my app/bin/é:1", `${box.id}:new/`),
    ]);
    for (const path of ["my app/link", "/tmp/bin/é:1", "new/é:1"])
      expect(Buffer.from(await box.readFile(path))).toEqual(bytes);

    const [missing] = await Promise.all([
      me.run("cp", `${box.id}:absent`, "never"),
      me.ok("cp", `${box.id}:my app`, "back"),
      me.ok("cp", `${box.id}:new/é:1`, "old"),
      me.ok("cp", `${box.id}:new/é:1`, "alias"),
    ]);
    expect(missing).toMatchObject({ code: 1, stderr: expect.stringMatching(ONE_LINE) });
    expect(fs.readlinkSync(at("back/link"))).toBe("bin/é:1");
    for (const path of ["back/link", "old"]) {
      expect(fs.readFileSync(at(path))).toEqual(bytes);
      expect(fs.statSync(at(path)).mode & 0o777).toBe(0o700);
    }
    expect(fs.readdirSync(me.cwd).sort()).toEqual(["alias", "back", "my app", "old", "through"]);
  });

  test("cp takes stdin and stdout, and leaves out what is excluded", async () => {
    const me = user();
    await using client = await Beachside.connect(me.setup);
    await using box = await client.sandboxes.create();
    const bytes = randomBytes(300_000);
    const sending = me.start("cp", "-", `${box.id}:app/data`);
    sending.child.stdin.end(bytes);
    expect(await sending.ended).toMatchObject({ code: 0, stderr: "" });
    await box.exec(["touch", "app/a.log", "app/b.tmp"]);

    const fetching = me.start("cp", `${box.id}:app/data`, "-");
    await me.ok("cp", "--exclude", "*.log", "--exclude", "*.tmp", `${box.id}:app`, "back");
    expect(await fetching.ended).toMatchObject({ code: 0, stderr: "" });
    expect(fetching.bytes().equals(bytes)).toBe(true);
    expect(fs.readdirSync(join(me.cwd, "back"))).toEqual(["data"]);
  });

  test("forward and preview reach a server until they are stopped", async () => {
    const me = user();
    await using client = await Beachside.connect(me.setup);
    await using box = await client.sandboxes.create();
    await box.exec(["sh", "-c", "echo hi >page; python3 -m http.server 8000 >/dev/null 2>&1 &"]);
    await box.waitForPort(8000);
    for (const command of ["forward", "preview"]) {
      const { child, ended, stdout } = me.start(command, box.id, "8000");
      await until(() => expect(stdout()).toMatch(/\n/));
      expect(await (await fetch(`${stdout().trim()}/page`)).text()).toBe("hi\n");
      child.kill("SIGINT");
      expect(await ended).toMatchObject({ code: 0, stderr: "" });
    }
  });

  test("ps lists a process, and logs prints and follows its output", async () => {
    const me = user();
    await using client = await Beachside.connect(me.setup);
    await using box = await client.sandboxes.create();
    const command = "echo one; echo two; until [ -e go ]; do sleep 0.1; done; echo three";
    const { id } = await box.processes.ensure({ name: "job", command });
    const following = me.start("logs", "-f", box.id, id.slice(0, 8));
    await until(() => expect(following.stdout()).toBe("one\ntwo\n"));
    const [listed, tail, missing] = await Promise.all([
      me.json("ps", box.id),
      me.ok("logs", "-n", "1", box.id, "job"),
      me.run("logs", box.id, "web"),
    ]);
    expect([listed, tail]).toEqual([[{ id, name: "job", state: "running", command }], "two"]);
    expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining("Named ones: job") });
    await box.writeTextFile("go", "");
    expect(await following.ended).toMatchObject({ code: 0, stdout: "one\ntwo\nthree\n" });
  });

  test("reap takes only what matches, rm goes on past a missing id, and ls defuses labels", async () => {
    const me = user();
    await using client = await Beachside.connect(me.setup);
    const doomed = await client.sandboxes.create({ labels: { job: "1" } });
    const other = await client.sandboxes.create({ labels: { job: "\x1b[2J\n" } });
    const [dry, young, listed] = await Promise.all([
      me.json("reap", "-l", "job=1", "--dry-run"),
      me.json("reap", "-l", "job=1", "--older-than", "1h"),
      me.ok("ls"),
    ]);
    expect([dry, young]).toEqual([[{ id: doomed.id, status: "would-destroy" }], []]);
    expect(listed).toContain("job=\\u001b[2J\\u000a");
    expect(await me.ok("reap", "-l", "job=1")).toBe(`${doomed.id}  destroyed`);
    expect(await me.run("rm", doomed.id, other.id)).toMatchObject({
      code: 1,
      stdout: `${other.id}  deleted\n`,
      stderr: expect.stringContaining(`no local sandbox "${doomed.id}"`),
    });
    expect(await me.ok("rm", "-f", other.id)).toBe("");
  });
});

describe.concurrent("in a terminal", () => {
  test("shell follows the window, passes Ctrl-C on and gives the terminal back", async () => {
    const me = user();
    using tty = terminal(me);
    tty.type('stty -g >before; beachside shell; code=$?; stty -g >after; echo "code $code"');
    await tty.shows(GUEST_PROMPT);
    tty.type("stty size");
    await tty.shows(/^40 100$/m);
    tty.type(
      `until [ "$(stty size)" != "40 100" ]; do sleep 0.1; done; stty size; sh -c 'echo asleep; exec sleep 600'`,
    );
    tty.tmux("resize-window", "-x", "120", "-y", "30");
    await tty.shows(/^30 120\nasleep$/m);
    tty.tmux("send-keys", "C-c");
    await tty.shows(/\^C *\n.*\$ *$/m);
    tty.type("exit $(($? - 123))");
    await tty.shows(/^code 7$/m);
    expect(fs.readFileSync(join(me.cwd, "after"))).toEqual(fs.readFileSync(join(me.cwd, "before")));
    expect(await sandboxesOf(me)).toEqual([]);
  });

  test("a shell that is killed gives the terminal back, and ends in the sandbox too", async () => {
    const me = user();
    await using client = await Beachside.connect(me.setup);
    await using box = await client.sandboxes.create();
    using tty = terminal(me);
    tty.type(
      `stty -g >before; beachside shell ${box.id}; code=$?; stty -g >after; echo "code $code"`,
    );
    await tty.shows(GUEST_PROMPT);
    tty.type("echo $$ >shell; echo $((6 * 7))");
    await tty.shows(/^42$/m);
    process.kill(Number(fs.readFileSync(join(me.cwd, "pid"), "utf8")), "SIGTERM");
    await tty.shows(/^code 143$/m);
    expect(fs.readFileSync(join(me.cwd, "after"))).toEqual(fs.readFileSync(join(me.cwd, "before")));
    const pid = (await box.readTextFile("shell")).trim();
    await until(async () => expect(await box.fileExists(`/proc/${pid}`)).toBe(false));
  });

  test("closing the window removes a throw-away sandbox", async () => {
    const me = user();
    {
      using tty = terminal(me);
      tty.type("exec beachside shell");
      await tty.shows(GUEST_PROMPT);
    }
    await until(async () => expect(await sandboxesOf(me)).toEqual([]));
  });

  test("progress shows and is cleared, and --inspect opens a page that stays until Ctrl-C", async () => {
    await using boat = await cloud("boat");
    using tty = terminal(boat.me);
    const release = boat.simulator.outside.hold();
    tty.type(
      `beachside run -p boat --endpoint ${boat.simulator.url} --inspect -- sh -c 'exit 3'; echo "code $?"`,
    );
    await tty.shows(/Creating a sandbox…/);
    release();
    await tty.shows(/until you press Ctrl-C/);
    expect(tty.screen()).not.toContain("Creating");
    const url = await until(() => fs.readFileSync(join(boat.me.cwd, "opened"), "utf8"));
    expect((await fetch(url)).status).toBe(200);
    tty.tmux("send-keys", "C-c");
    await until(() => expect(fetch(url)).rejects.toThrow());
  });
});

describe.concurrent("tools", () => {
  const EVENT = JSON.stringify({
    kind: "sandbox",
    id: "a",
    from: null,
    to: "running",
    event: "seen.running",
    at: 1,
  });

  test("--version is the package's", async () => {
    expect(await user().ok("--version")).toBe(
      JSON.parse(fs.readFileSync("package.json", "utf8")).version,
    );
  });

  test("diagram prints a chart, and a provider's needs no key", async () => {
    const { ok } = user();
    const [all, boat, svg] = await Promise.all([
      ok("diagram"),
      ok("diagram", "-p", "boat"),
      ok("diagram", "process", "--format", "svg"),
    ]);
    expect(all).toMatch(/stateDiagram[^]*paused/);
    expect(boat).toMatch(/stateDiagram[^]*archived/);
    expect(boat).not.toContain("paused");
    expect(svg).toMatch(/^<svg[^]*terminating/);
  });

  test("inspect serves a saved history until it is stopped", async () => {
    const me = user();
    fs.writeFileSync(join(me.cwd, "run.jsonl"), `${EVENT}\r\n`);
    const { child, ended, stdout } = me.start("inspect", "run.jsonl");
    await until(() => expect(stdout()).toMatch(/^http:\/\/127\.0\.0\.1:.*\n$/));
    expect((await fetch(stdout().trim())).status).toBe(200);
    child.kill("SIGINT");
    expect(await ended).toMatchObject({ code: 0, stderr: "" });
  });

  test("mcp makes sandboxes as its flags say, and removes them on SIGTERM", async () => {
    const me = user();
    const { child, ended, stdout } = me.start("mcp", "-l", "for=agent");
    const send = (message: object) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    const clientInfo = { name: "test", version: "1" };
    send({
      id: 1,
      method: "initialize",
      params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo },
    });
    await until(() => expect(stdout()).toContain('"id":1'));
    send({ method: "notifications/initialized" });
    send({ id: 2, method: "tools/call", params: { name: "create_sandbox", arguments: {} } });
    await until(() => expect(stdout()).toContain('"id":2'));
    expect(await sandboxesOf(me)).toMatchObject([{ labels: { for: "agent" } }]);
    child.kill("SIGTERM");
    expect(await ended).toMatchObject({ signal: "SIGTERM", stderr: "" });
    expect(await sandboxesOf(me)).toEqual([]);
  });

  test("doctor passes a working computer, and says what a bare one lacks", async () => {
    const [findings, bare] = await Promise.all([
      user().json("doctor"),
      user({ PATH: "/nowhere" }).run("doctor"),
    ]);
    expect(findings).toContainEqual({
      check: "local",
      status: "ok",
      detail: expect.stringContaining("Python 3"),
    });
    expect(findings).toContainEqual({
      check: "boat",
      status: "skipped",
      detail: expect.stringContaining("BOAT_API_KEY"),
    });
    expect(bare).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /^local +failed .*apt install bubblewrap.*--provider docker.*--isolation none/,
      ),
    });
  });

  test("doctor tells a good key from a bad one, and creates nothing", async () => {
    await using boat = await cloud("boat");
    const stranger = user({ BOAT_API_KEY: "not-the-key" });
    const [good, bad] = await Promise.all([
      boat.me.ok("doctor"),
      stranger.run("doctor", "-p", "boat", "--endpoint", boat.simulator.url),
    ]);
    expect(good).toMatch(/^boat  ok  The key works/);
    expect(bad).toMatchObject({ code: 1, stdout: expect.stringMatching(/^boat  failed/) });
    expect(bad.stdout).not.toContain("not-the-key");
    expect(boat.simulator.effects).toEqual([]);
  });

  test.for([
    ["creat", 2, "Did you mean create?"],
    ["ls -p dayton", 2, "local, docker, daytona, boat, boxd"],
    ["ls -p daytona", 1, "set DAYTONA_API_KEY"],
    ["run -p boxd true", 125, "BOXD_API_KEY to your boxd API key and BOXD_ORG"],
    ["inspect damaged.jsonl", 1, "Line 2 of damaged.jsonl"],
    ["create --lifetime soon", 2, "such as 90s"],
    ["create --image alpine", 1, "--image does not apply to local"],
    ["run -e UNSET true", 125, "not set"],
    ["run -e 1st=secret true", 125, "--env takes NAME"],
    ["exec abc --", 2, "argument 'command'"],
    ["shell", 2, "needs a terminal"],
    ["shell abc --allow example.test", 2, "are for a new sandbox"],
    ["cp a b", 2, "<id>:<path>"],
    ["reap", 2, "--label"],
    ["doctor --endpoint http://127.0.0.1:1", 2, "needs --provider"],
  ] as const)("`beachside %s` fails with one clear line", async ([line, code, advice]) => {
    const me = user();
    fs.writeFileSync(join(me.cwd, "damaged.jsonl"), `${EVENT}\n${EVENT.slice(0, 20)}`);
    const result = await me.run(...line.split(" "));
    expect(result).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(ONE_LINE) });
    expect(result.stderr).toContain(advice);
  });

  test("the library's advice and names of settings come out as commands and flags", async () => {
    await using sim = await startSimulator("daytona");
    await using client = await Beachside.connect(sim.adapter(), { reconcileSeconds: 0 });
    const said = (call: Promise<unknown>) => call.then(() => "", explain);
    const connecting = (config: object) => said(Beachside.connect(sim.adapter({ ...config })));
    const creating = (input: object) => said(client.sandboxes.create(input));
    const box = await client.sandboxes.create({
      mounts: [(await client.volumes.create()).at("/mnt/v")],
    });
    expect(await said(box.destroy())).toMatch(/then pass --force\.$/);
    expect(await connecting({ target: "mars" })).toContain("Set DAYTONA_TARGET to one that is: us");
    expect(await connecting({ network: "open" })).toMatch(/^Invalid --network: expected/);
    expect(await creating({ network: "open" })).toMatch(/does not support --network open\.$/);
    expect(await creating({ lifecycle: { lifetimeSeconds: 0 } })).toMatch(/^Invalid --lifetime/);
    expect(await creating({ labels: { "beachside.x": "" } })).toMatch(/^Invalid --label /);
    sim.inject({ kind: "drop-before", action: "create" });
    expect(await creating({})).toMatch(/before you repeat it\.$/);
  });

  test("with --json a failure is a line of JSON", async () => {
    const { code, stderr } = await user().run("suspend", "absent", "--json");
    expect([code, JSON.parse(stderr)]).toMatchObject([
      1,
      { error: { code: "NOT_FOUND", effect: "none" } },
    ]);
  });
});

test.concurrent.for([
  [["ls", "--api-key=hunter2"], "Keys are read from the environment"],
  [["-khunter2", "ls"], "unknown option '-k'"],
  [["exec", "id", "--token=hunter2", "--", "true"], "unknown option '--token'"],
  [["reap", "-l", "run=a", "-l", "run=b"], 'one value for "run"'],
] as const)("%j is refused, and no secret is repeated", async ([words, problem]) => {
  const { code, stderr } = await user().run(...words);
  expect([code, stderr]).toEqual([2, expect.stringContaining(problem)]);
  expect(stderr).not.toContain("hunter2");
});
