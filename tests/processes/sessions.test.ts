import { Beachside, type ShellHandle } from "beachside";
import { afterAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { failure } from "../fleets/support.js";
import { localSetup } from "../support/local.js";
import { patiently, until } from "./support.js";

const client = await Beachside.connect(
  localSetup({ lifecycle: { suspension: { preserve: "filesystem" } } }),
);
const box = await client.sandboxes.create();
afterAll(() => client.close());

const said = async (shell: ShellHandle, line: string) => (await shell.run(line)).stdoutText();

/** Cancels a run once it has printed, which ends it just as a deadline does. */
function cancelling() {
  const abort = new AbortController();
  return { signal: abort.signal, onAbort: "terminate", onOutput: () => abort.abort() } as const;
}

describe("a shell", () => {
  it("queues many runs on one signal without a warning", async () => {
    const warned = vi.spyOn(process, "emitWarning");
    onTestFinished(() => warned.mockRestore());
    await using shell = await box.shells.open();
    const { signal } = new AbortController();
    await Promise.all(Array.from({ length: 12 }, () => shell.run("true", { signal })));
    expect(warned.mock.calls).toEqual([]);
  });

  it.each([
    ["a syntax error", "echo a; if then", 2, ""],
    ["an open quote", 'echo "a', 2, ""],
    ["reading stdin", "cat; read -r line", 1, ""],
    ["set -e", "set -e; echo a; sh -c 'exit 7'; echo b", 7, "a\n"],
    ["set -e in a function", "set -e; f() { false; echo b; }; f\necho c", 1, ""],
    ["an unset variable under set -u", "set -u; echo a; echo $nothing\necho b", 1, "a\n"],
    ["an unset variable under set -eu", "set -euo pipefail; echo a; echo $no\necho b", 1, "a\n"],
    ["a missing file under set -e", "set -e; source /none; echo b", 1, ""],
    ["set -e in a subshell", "(set -e; echo a; (exit 3); echo b); echo $?", 0, "a\n3\n"],
    ["set -e in a pipeline", "set -e; { false; echo b; } | cat; echo a", 0, "a\n"],
    ["what set -e spares", "set -e; false || :; ! :; echo $(false; echo a); false && :", 1, "a\n"],
    ["set -e with a trap", "set -eu; trap 'echo $?' ERR; sh -c 'exit 7'; echo b", 7, "7\n"],
    ["set -e with no trap", "set -e; trap - ERR; false; echo b", 1, ""],
    [
      "a RETURN trap",
      "f() { trap 'echo b; trap - RETURN' RETURN; echo a; }; f; echo c",
      0,
      "a\nb\nc\n",
    ],
    ["a digit in IFS", "IFS=0", 0, ""],
    ["a filter on its output", "exec 1> >(sed s/^/log:/); echo a", 0, "log:a\n"],
    ["a redirection of itself", "exec >/dev/null </dev/zero; echo a", 0, ""],
    ["a background job", "sleep 600 & echo a", 0, "a\n"],
  ])("is usable after %s", async (_, line, exitCode, stdout) => {
    await using shell = await box.shells.open({ env: { KEPT: "yes" } });
    await shell.run("own=too");
    const output = await shell.run(line, { check: false });
    expect([output.exitCode, output.stdoutText()]).toEqual([exitCode, stdout]);
    const next = await shell.run('echo "$KEPT $own"');
    expect([next.stdoutText(), next.stderrText()]).toEqual(["yes too\n", ""]);
  });

  it("keeps aliases for later runs but not set -eu, and gives exact bytes", async () => {
    await using shell = await box.shells.open();
    await shell.run("set -eu; alias hi='printf \"\\\\377!\\\\0\"'");
    expect((await shell.run("false; hi $nothing")).stdout).toEqual(new Uint8Array([255, 33, 0]));
  });

  it.each([
    ["a loop of built-ins", "echo go; while :; do :; done; after=ran"],
    ["a loop of programs", "echo go; while :; do sleep 600; done; after=ran"],
    [
      "a program that ignores SIGTERM",
      `sh -c "trap '' TERM INT; echo go; exec sleep 600"; after=ran`,
    ],
  ])("can be stopped in %s, which spares its earlier jobs", async (_, line) => {
    await using shell = await box.shells.open();
    await shell.run("sleep 601 & earlier=$!");
    expect((await failure(shell.run(line, cancelling()))).code).toBe("WAIT_ABORTED");
    const left = "kill -0 $earlier && echo ${after-stopped}; pgrep -P $$ -fx 'sleep 600' || :";
    expect(await said(shell, left)).toBe("stopped\n");
  });

  it("ends a run at its deadline or when it floods, and goes on", async () => {
    await using shell = await box.shells.open();
    await shell.run("own=kept");
    expect((await failure(shell.run("sleep 600", { deadlineSeconds: 0.2 }))).code).toBe("TIMEOUT");
    const { code, output } = await failure(shell.run("yes"));
    expect([code, output?.stdout.length]).toEqual(["OUTPUT_CAPACITY", 2 ** 24]);
    expect(await said(shell, "echo $own")).toBe("kept\n");
  });

  it("takes runs in order, and a keyed one once", async () => {
    await using shell = await box.shells.open();
    const keyed = () => shell.run("list+=k", { idempotencyKey: shell.id });
    await Promise.all([shell.run("sleep 0.1; list=a"), keyed(), keyed(), shell.run("list+=b")]);
    expect(await said(shell, "echo $list")).toBe("akb\n");
    expect((await failure(shell.run("pwd", { cwd: "/" } as never))).code).toBe("INVALID_ARGUMENT");
  });

  it("gives no success for a run that waited behind an exit", async () => {
    const [first, second] = [
      await box.shells.open({ name: "shared" }),
      await box.shells.open({ name: "shared" }),
    ];
    const leaving = first.run(`touch began; ${until("leave")}; exit 0`);
    await expect.poll(() => box.fileExists("began"), patiently).toBe(true);
    const behind = failure(second.run("touch ran"));
    const scripts = async () => (await box.exec("ls /tmp/.beachside-*/*/*.script")).stdoutText();
    await expect.poll(scripts, patiently).toMatch(/script\n.*script\n/);
    await box.writeTextFile("leave", "");
    await leaving;
    expect((await behind).output?.stderrText()).toContain("did not run");
  });

  it("says after a stop that its state is gone, and its name then opens a new one", async () => {
    await using own = await client.sandboxes.create();
    const shell = await own.shells.open({ name: "main" });
    await shell.run("own=kept");
    await own.suspend();
    await own.resume();
    const error = await failure(shell.run("echo $own"));
    expect([error.effect, error.message, shell.state]).toEqual([
      "none",
      expect.stringContaining("state is gone"),
      "failed",
    ]);
    expect(await said(await own.shells.open({ name: "main" }), "echo ${own-new}")).toBe("new\n");
  });

  it("ends with all its jobs when it is closed, as an actor that events show", async () => {
    const states: string[] = [];
    client.on(
      "transition",
      ({ kind, program, to }) => kind === "process" && program === "bash" && states.push(to),
    );
    const shell = await box.shells.open();
    const pid = (await said(shell, "setsid sleep 600 & echo $!")).trim();
    await shell.close();
    expect((await box.exec(`grep -s '^State:.[^Z]' /proc/${pid}/status || :`)).stdoutText()).toBe(
      "",
    );
    expect([states, await shell.waitFor("exited")]).toEqual([
      ["starting", "running", "terminating", "exited"],
      "exited",
    ]);
  });
});

describe("an interpreter", () => {
  it("gives values, what children print, and tracebacks that show only the cells", async () => {
    await using python = await box.interpreters.open();
    const cell =
      "import os, sys\r\nos.system('echo é')\r\nprint('e', file=sys.stderr)\r\ndef f():\r\n  raise KeyError('k')\r\n'v'";
    expect(await python.run(cell)).toEqual({
      stdout: "é\n",
      stderr: "e\n",
      value: "'v'",
      displays: [],
      truncated: false,
    });
    const { error } = await python.run("f()");
    expect(error).toMatchObject({ name: "KeyError", message: "'k'" });
    expect(error!.traceback.match(/File "[^"]*"|raise KeyError/g)).toEqual([
      'File "<cell 2>"',
      'File "<cell 1>"',
      "raise KeyError",
    ]);
    const names = [];
    for (const code of ["1 +", "input()", "sys.exit(1)"])
      names.push((await python.run(code)).error?.name);
    expect(names).toEqual(["SyntaxError", "EOFError", "SystemExit"]);
    expect((await python.run("import asyncio\nawait asyncio.sleep(0, 5)")).value).toBe("5");
  });

  it("gives rich values, and each figure once as PNG", async () => {
    await using python = await box.interpreters.open();
    // The part of pyplot that is asked of it.
    await python.run(`
import sys, types
figures = {1: types.SimpleNamespace(savefig=lambda file, format, **_: file.write(b"\\x89" + format.encode()))}
pyplot = types.SimpleNamespace(get_fignums=lambda: list(figures), figure=figures.get, close=lambda _: figures.clear())
class Table:
    def _repr_html_(self): return "<table>"
    def _repr_latex_(self): return None`);
    expect(
      (await python.run("sys.modules['matplotlib.pyplot'] = pyplot\nTable()")).displays,
    ).toEqual([
      { mimeType: "text/html", data: "<table>" },
      { mimeType: "image/png", data: new Uint8Array([0x89, 112, 110, 103]) },
    ]);
    expect((await python.run("display(1)")).displays).toEqual([
      { mimeType: "text/plain", data: "1" },
    ]);
  });

  it("keeps its variables when a cell is interrupted, and says so when it dies", async () => {
    const python = await box.interpreters.open();
    await python.run("import os, time; kept = 1");
    await failure(python.run("print('go')\nwhile True: pass", cancelling()));
    expect((await failure(python.run("time.sleep(600)", { deadlineSeconds: 0.2 }))).code).toBe(
      "TIMEOUT",
    );
    expect((await python.run("kept")).value).toBe("1");
    expect((await failure(python.run("os._exit(9)"))).message).toMatch(
      /code 9.*variables are gone/,
    );
    expect((await failure(python.run("kept"))).code).toBe("NOT_FOUND");
  });

  it("imports from its directory, and is not misled by what is there", async () => {
    await box.exec("mkdir package; cd package; echo 'X = 5' | tee own.py token.py json.py");
    await using python = await box.interpreters.open({ cwd: "package" });
    expect((await python.run("import own; own.X")).value).toBe("5");
  });

  it("can be a virtualenv's Python", async () => {
    await box.exec("python3 -m venv --without-pip venv");
    await using python = await box.interpreters.open({ python: "venv/bin/python", cwd: "/tmp" });
    expect((await python.run("import os, sys; sys.prefix, os.getcwd()")).value).toBe(
      "('/home/user/venv', '/tmp')",
    );
    expect((await failure(box.interpreters.open({ python: "none/python" }))).code).toBe(
      "NOT_FOUND",
    );
  });
});

describe("a named process", () => {
  it("starts again once it has ended, and other variables are another command", async () => {
    const input = {
      name: "web",
      command: `echo x >>starts; ${until("stop")}; rm stop`,
      env: { A: "a" },
    };
    const first = await box.processes.ensure(input);
    expect((await failure(box.processes.ensure({ ...input, env: { A: "b" } }))).code).toBe(
      "CONFLICT",
    );
    expect((await box.processes.ensure(input)).id).toBe(first.id);
    await box.writeTextFile("stop", "");
    await first.wait();
    const second = await box.processes.ensure(input);
    await expect.poll(() => box.readTextFile("starts"), patiently).toBe("x\nx\n");
    const listed = (await box.processes.list()).map(({ id, name, state }) => [id, name, state]);
    expect(listed).toEqual([
      [first.id, "web", "exited"],
      [second.id, "web", "running"],
    ]);
  });

  it("gives any number of its last lines, and keeps its variables out of an error", async () => {
    const process = await box.processes.start({
      command: 'seq 100000; printf "%s" "$KEY"',
      env: { KEY: "swordfish" },
    });
    await process.wait();
    expect(await process.logs({ tailLines: 2 })).toBe("100000\nswordfish");
    expect((await process.logs({ tailLines: 50_001 })).slice(0, 6)).toBe("50001\n");
    expect((await process.logs()).slice(0, 4)).toBe("1\n2\n");
    const { message, output } = await failure(box.waitForPort(1, { process }));
    expect([/100000/.test(message), /swordfish/.test(message), output?.stdoutText()]).toEqual([
      true,
      false,
      expect.stringContaining("swordfish"),
    ]);
  });
});
