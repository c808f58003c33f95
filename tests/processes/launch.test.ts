import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, it } from "vitest";
import { call } from "../support/transport.js";
import { MiB, newId, portRig, sh } from "./support.js";

describe("what a process starts with", () => {
  it("takes a 200 KiB script and 1 MiB of input, and removes the uploads", async () => {
    const { run, transport } = portRig({ channel: undefined, limits: { transferBytes: MiB / 2 } });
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
      `TMPDIR=${dirname(home)}/tmp`,
    ]);
  });

  it("makes files with the sandbox's umask, and holds no descriptor but its own three", async () => {
    const { run, transport } = portRig();
    const { stdout } = await run("umask; ls /proc/$$/fd");
    expect(stdout).toBe(`${await transport.execute("umask")}0\n1\n2\n`);
  });

  it("keeps variables and input out of scripts that a provider records", async () => {
    const { start, finish, write, control, transport } = portRig({
      channel: undefined,
      recordsScripts: true,
    });
    const id = await start('echo "$KEY"; cat', { env: { KEY: "hunter2hunter2" }, stdin: "pipe" });
    await write(id, "swordfishswordfish");
    await control(id, { kind: "closeStdin" });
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
    const keyed = { id: newId(), fingerprint: "f", sender: "5", cwd: "-é d" };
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
      const { run, transport, home } = portRig({ channel: undefined });
      transport.inject(fault);
      expect(await run("echo x >>n; echo out")).toMatchObject({ stdout: "out\n", exitCode: 0 });
      expect(readFileSync(`${home}/n`, "utf8")).toBe("x\n");
    },
  );

  it.each(["lost-reply", "cut-reply"] as const)("keeps the result after a %s", async (fault) => {
    const { start, finish, transport } = portRig({ channel: undefined });
    const id = newId();
    transport.inject(fault);
    await expect(start("echo out; exit 4", { id })).rejects.toMatchObject({ effect: "unknown" });
    expect(await finish(id)).toMatchObject({ stdout: "out\n", exitCode: 4 });
  });

  it("lets terminate bar a start that arrives late", async () => {
    const { start, finish, port, transport, home } = portRig({ channel: undefined });
    const id = newId();
    transport.inject("lost-request");
    await expect(start(": >ran", { id })).rejects.toMatchObject({ effect: "unknown" });
    const late = transport.requests.at(-1)!.text;
    expect(await port.status({ id }, 0, call)).toBeNull();
    await port.terminate(id, { id: newId() }, call);
    await transport.execute(late);
    expect(await finish(id)).toMatchObject({ exitCode: 143 });
    expect(existsSync(`${home}/ran`)).toBe(false);
  });
});

describe("the helper", () => {
  it("comes with the first request only, so that each call is one short request", async () => {
    const { start, write, transport } = portRig({ channel: undefined });
    await write(await start("cat", { stdin: "pipe" }), "x");
    expect(transport.requests.map(({ text }) => text.length > 12_000)).toEqual([true, false]);
  });

  it("is not misled by modules in the user's home", async () => {
    const { run, home } = portRig({ env: { PYTHONPATH: "." } });
    for (const name of ["calls", "select", "zlib"]) writeFileSync(`${home}/${name}.py`, "exit(9)");
    expect(await run("", { command: sh("echo ok") })).toMatchObject({ stdout: "ok\n" });
  });
});
