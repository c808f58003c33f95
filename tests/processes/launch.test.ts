import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { call, SHELLS } from "../support/transport.js";
import { MiB, newId, patiently, portRig, sh, until } from "./support.js";

describe.each(SHELLS)("under %s", (shell) => {
  it.each(["argument", "stdin"] as const)(
    "runs a process from a script fed as %s",
    async (feed) => {
      const { run, home } = portRig({ shell, feed });
      const result = await run('echo "$PWD $A"; cat; echo e >&2; exit 3', {
        env: { A: "é 'b'" },
        stdin: Buffer.from("in"),
      });
      expect(result).toMatchObject({ stdout: `${home} é 'b'\nin`, stderr: "e\n", exitCode: 3 });
    },
  );
});

describe("what a process starts with", () => {
  it("gets any arguments, variables and input exactly", async () => {
    const { run } = portRig();
    const text = fc.string({ unit: "binary" }).map((each) => each.replaceAll("\0", ""));
    const property = fc.asyncProperty(
      fc.array(text, { maxLength: 4 }),
      text,
      fc.uint8Array(),
      async (words, value, stdin) => {
        const argv = ["sh", "-c", 'printf "%s\\0" "$V" "$@"; cat', "sh", ...words];
        const { bytes } = await run("", {
          command: { kind: "argv", argv },
          env: { V: value },
          stdin,
        });
        const expected = Buffer.from([value, ...words, ""].join("\0"));
        expect(bytes).toEqual(Buffer.concat([expected, stdin]));
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 8 });
  });

  it("takes a 200 KiB script and 1 MiB of input, and removes the uploads", async () => {
    const { run, transport } = portRig({ limits: { transferBytes: MiB / 2 } });
    const result = await run(`# ${"x".repeat(200 * 1024)}\nwc -c`, { stdin: new Uint8Array(MiB) });
    expect(result.stdout.trim()).toBe("1048576");
    const uploads = transport.requests.filter(({ kind }) => kind === "upload");
    expect(uploads.map(({ text }) => existsSync(text))).toEqual([false, false, false]);
  });

  it("inherits the sandbox's variables and nothing of the helper's", async () => {
    const { run, home } = portRig({
      envFile: "vars",
      env: { PATH: "/mine:/bin", PYTHONHOME: "/x" },
    });
    writeFileSync(`${home}/vars`, "export A=file B=file\n");
    const { stdout } = await run("env", { env: { B: "call" } });
    const variables = stdout.split("\n").filter((line) => !/^(_=|OLDPWD=|SHLVL=|$)/.test(line));
    expect(variables.sort()).toEqual([
      "A=file",
      "B=call",
      `HOME=${home}`,
      "PATH=/mine:/bin",
      `PWD=${home}`,
      "PYTHONHOME=/x",
    ]);
  });

  it("makes files with the sandbox's umask, and holds no descriptor but its own three", async () => {
    const { run, transport } = portRig();
    const { stdout } = await run("umask; ls /proc/$$/fd");
    expect(stdout).toBe(`${await transport.execute("umask")}0\n1\n2\n`);
  });

  it("keeps variables and input out of scripts that a provider records", async () => {
    const { start, finish, port, transport } = portRig({ recordsScripts: true });
    const id = await start('echo "$KEY"; cat', { env: { KEY: "hunter2hunter2" }, stdin: "pipe" });
    await port.write(id, Buffer.from("swordfishswordfish"), call);
    await port.closeStdin(id, call);
    expect((await finish(id)).stdout).toBe("hunter2hunter2\nswordfishswordfish");
    const scripts = transport.requests.map(({ text }) => text).join("\n");
    const decoded = scripts.match(/[\w+/]{16,}/g)!.map((word) => Buffer.from(word, "base64"));
    expect(scripts + decoded.join("\n")).not.toMatch(/hunter2|swordfish/);
  });

  it("gets variables that mean something to a shell unchanged", async () => {
    const command = { kind: "argv", argv: ["printenv", "IFS", "OPTIND"] } as const;
    const { stdout } = await portRig().run("", { command, env: { IFS: "a", OPTIND: "b" } });
    expect(stdout).toBe("a\nb\n");
  });

  it("exits with 127 when the program is missing", async () => {
    const result = await portRig().run("", { command: { kind: "argv", argv: ["no-such-tool"] } });
    expect(result).toMatchObject({
      exitCode: 127,
      stderr: expect.stringContaining("no-such-tool"),
    });
  });

  it("exits with 126 and says why when the kernel refuses its arguments", async () => {
    const argv = ["true", "x".repeat(200_000)];
    const result = await portRig().run("", { command: { kind: "argv", argv } });
    expect(result).toMatchObject({ exitCode: 126, stderr: expect.stringContaining("too long") });
  });

  it("refuses a missing directory, and leaves the key free for when it exists", async () => {
    const { run, home } = portRig();
    const keyed = { id: newId(), fingerprint: "f", cwd: "-é d" };
    await expect(run("pwd", keyed)).rejects.toMatchObject({ effect: "none", reason: "ENOENT" });
    mkdirSync(`${home}/-é d`);
    expect((await run("pwd", keyed)).stdout).toBe(`${home}/-é d\n`);
  });

  it("says that Python is needed when the image has none", async () => {
    await expect(portRig({ tools: "busybox" }).start("true")).rejects.toMatchObject({
      code: "UNSUPPORTED",
      effect: "none",
      message: expect.stringContaining("python3"),
    });
  });
});

describe("the claim", () => {
  it.each(["replay", "concurrent-replay", "noise"] as const)(
    "runs once under %s",
    async (fault) => {
      const { run, transport, home } = portRig();
      transport.inject(fault);
      expect(await run("echo x >>n; echo out")).toMatchObject({ stdout: "out\n", exitCode: 0 });
      expect(readFileSync(`${home}/n`, "utf8")).toBe("x\n");
    },
  );

  it.each(["lost-reply", "cut-reply"] as const)("keeps the result after a %s", async (fault) => {
    const { start, finish, transport } = portRig();
    const id = newId();
    transport.inject(fault);
    await expect(start("echo out; exit 4", { id })).rejects.toMatchObject({ effect: "unknown" });
    expect(await finish(id)).toMatchObject({ stdout: "out\n", exitCode: 4 });
  });

  it("lets a signal bar a start that arrives late", async () => {
    const { start, finish, port, transport, home } = portRig();
    const id = newId();
    transport.inject("lost-request");
    await expect(start(": >ran", { id })).rejects.toMatchObject({ effect: "unknown" });
    const late = transport.requests.at(-1)!.text;
    expect(await port.status(id, 0, call)).toBeNull();
    await port.signal(id, "SIGKILL", call);
    await transport.execute(late);
    expect(await finish(id)).toMatchObject({ exitCode: 137 });
    expect(existsSync(`${home}/ran`)).toBe(false);
  });

  it("shows a process as lost once its supervisor has gone", async () => {
    const { start, finish, port, record } = portRig();
    const id = await start("echo $$; exec sleep 600", { stdin: "pipe" });
    await expect.poll(async () => (await port.status(id, 0, call))?.end, patiently).not.toBe(0);
    process.kill(Number.parseInt(readFileSync(`${record(id)}/claim`, "utf8")), "SIGKILL");
    const result = await finish(id);
    process.kill(Number(result.stdout), "SIGKILL");
    expect(result).toMatchObject({ state: "lost", exitCode: null });
    await expect(port.write(id, Buffer.from("x"), call)).rejects.toMatchObject({
      code: "CONFLICT",
    });
  });
});

describe("the helper", () => {
  it("comes with the first start only, so that each call is one short request", async () => {
    const { start, port, transport } = portRig();
    await start("true");
    const id = await start("cat", { stdin: "pipe" });
    await port.write(id, Buffer.from("x"), call);
    expect(transport.requests.map(({ text }) => text.length > 5000)).toEqual([true, false, false]);
  });

  it("is installed again when it has been removed", async () => {
    const { start, finish, port, home } = portRig();
    const id = await start(`echo a; ${until("go")}; echo b`);
    await port.read(id, { reader: "f", cursor: 0 }, 20, call);
    const name = readdirSync(`${home}/.beachside`).find((each) => each.startsWith("processes."));
    rmSync(`${home}/.beachside/${name}`, { recursive: true });
    writeFileSync(`${home}/go`, "");
    expect(await finish(id)).toMatchObject({ stdout: "a\nb\n", exitCode: 0 });
  });

  it("is not misled by modules in the user's home", async () => {
    const { run, home } = portRig({ env: { PYTHONPATH: "." } });
    for (const name of ["calls", "subprocess"]) writeFileSync(`${home}/${name}.py`, "exit(9)");
    expect(await run("", { command: sh("echo ok") })).toMatchObject({ stdout: "ok\n" });
  });
});
