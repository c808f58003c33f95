import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { describe, expect, it, onTestFinished } from "vitest";
import { Machine, type MachineOptions } from "../../src/host/index.js";
import { tempRoot } from "../support/local.js";
import { eventually, ISOLATIONS, sleepers, startClient, uniqueSeconds } from "./helpers.js";

function machineWith(options: Omit<MachineOptions, "directory">) {
  const machine = new Machine({ directory: join(tempRoot(), "machine"), ...options });
  onTestFinished(() => machine.remove());
  return machine;
}

const UPPER_CASE_SERVER = `
import os, socket
server = socket.create_server(("127.0.0.1", 0))
os.write(1, b"%d" % server.getsockname()[1])
client, _ = server.accept()
client.sendall(client.makefile("rb").read().upper())`;

describe.for(ISOLATIONS)("a machine with isolation %s", (isolation) => {
  it("starts on first use, and never again once removed", async () => {
    const machine = machineWith({ isolation, env: { A: "base", B: "base" } });
    expect(existsSync(machine.directory)).toBe(false);
    const script = 'cat; echo "$A $B $PWD"; echo said >&2; exit 3';
    const result = await machine.run(["sh", "-c", script], {
      stdin: "in ",
      env: { B: "it's" },
      cwd: "/usr",
    });
    expect([result.exitCode, String(result.stdout), String(result.stderr)]).toEqual([
      3,
      "in base it's /usr\n",
      "said\n",
    ]);
    await machine.remove();
    await expect(machine.run(["true"])).rejects.toMatchObject({ code: "ESRCH" });
    expect(existsSync(machine.directory)).toBe(false);
  });

  it("ends a program that is still on its way in when it is removed", async () => {
    const machine = machineWith({ isolation });
    await machine.start();
    // Exporting this many variables leaves time to halt it before the program starts.
    const env = Object.fromEntries(Array.from({ length: 2500 }, (_, index) => [`V${index}`, ""]));
    const program = await machine.spawn(["sleep", "1"], { env, cwd: "/" });
    program.kill("SIGSTOP");
    await machine.remove();
    program.kill("SIGCONT");
    expect(await program.exited).not.toBe(0);
  });

  it("ends a program that starts just after a stop has looked for it", async () => {
    const machine = machineWith({ isolation });
    // Read between the check that it runs and the start. A stop removes this file first.
    const env = {
      get LATE() {
        rmSync(join(machine.directory, "booted"));
        return "1";
      },
    };
    const program = await machine.spawn(["sleep", "1"], { env });
    expect(await program.exited).not.toBe(0);
  });

  it("reports a signal's exit code, and keeps output until it is read", async () => {
    const seconds = uniqueSeconds();
    const program = await machineWith({ isolation }).spawn([
      "sh",
      "-c",
      `echo early; exec sleep ${seconds}`,
    ]);
    await eventually(() => sleepers(seconds)).toHaveLength(1);
    program.kill("SIGTERM");
    expect(await program.exited).toBe(143);
    expect([await text(program.stdout), await text(program.stderr)]).toEqual(["early\n", ""]);
  });

  it("moves exact bytes, and names a path's fault", async () => {
    const machine = machineWith({ isolation });
    const bytes = Buffer.from([0, 255, 10, 13]);
    await machine.writeFile("-a b/c", bytes, { parents: true });
    expect(await machine.readFile("-a b/c")).toEqual(bytes);
    await expect(machine.readFile("-a b")).rejects.toMatchObject({ code: "EISDIR" });
    await expect(machine.readFile("missing")).rejects.toMatchObject({ code: "ENOENT" });
    await expect(machine.readFile("-a b/c", { maxBytes: 3 })).rejects.toMatchObject({
      code: "EFBIG",
    });
  });

  it("joins a script's input and output, and leaves no trace of it in the environment", async () => {
    const stream = await machineWith({ isolation }).open("env | grep -c needle; exec cat");
    stream.end("both ways");
    expect(await text(stream)).toBe("0\nboth ways");
  });

  it("answers a client of a port that has closed its own half", async () => {
    const machine = machineWith({ isolation });
    const server = await machine.open(`exec python3 -c '${UPPER_CASE_SERVER}'`);
    const port = Number(String((await once(server, "data"))[0]));
    const socket = await machine.connect(port);
    socket.end("request");
    expect(await text(socket)).toBe("REQUEST");
    server.destroy();
  });

  it("dies with a process that is killed", async () => {
    const seconds = uniqueSeconds();
    const child = await startClient("hold", {
      config: { root: tempRoot() },
      machine: { directory: tempRoot(), isolation },
      script: `setsid sleep ${seconds} >/dev/null 2>&1 &`,
    });
    await once(child.stdout, "data");
    await eventually(() => sleepers(seconds)).toHaveLength(1);
    child.kill("SIGKILL");
    await eventually(() => sleepers(seconds)).toEqual([]);
  });
});

it("gives a guest the home it is asked for, and hides programs from it", async () => {
  const machine = machineWith({ home: "/home/daytona", hide: ["python3"] });
  const { stdout } = await machine.run([
    "sh",
    "-c",
    "whoami; pwd; command -v python3 || echo hidden",
  ]);
  expect(String(stdout)).toBe("daytona\n/home/daytona\nhidden\n");
});

it("has a stand-in for setsid that starts a session", () => {
  const script = fileURLToPath(new URL("../../src/host/embedded/setsid.pl", import.meta.url));
  const leads = 'set -- $(cat /proc/$$/stat); [ "$1" = "$6" ] && echo leader';
  for (const flags of [[], ["-f"], ["--"]])
    expect(String(spawnSync("perl", [script, ...flags, "sh", "-c", leads]).stdout)).toBe(
      "leader\n",
    );
  expect(spawnSync("perl", [script, "no-such-program"]).status).toBe(127);
});
