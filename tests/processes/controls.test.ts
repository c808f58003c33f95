import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { refused } from "../../src/contract/results.js";
import { call } from "../support/transport.js";
import { MiB, patiently, portRig, until } from "./support.js";

const piped = { stdin: "pipe" } as const;

/** A zombie counts as gone, since not every machine reaps orphans. */
function isRunning(pid: number) {
  try {
    return !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

describe("a write", () => {
  it("is applied once, whatever becomes of the request or its reply", async () => {
    const { start, finish, port, transport } = portRig();
    const id = await start("cat", piped);
    const faults = [
      "replay",
      "concurrent-replay",
      "lost-request",
      "lost-reply",
      "cut-reply",
    ] as const;
    for (const fault of faults) {
      transport.inject(fault);
      await port.write(id, Buffer.from(`${fault} `), call);
      transport.inject(fault);
      await port.write(id, Buffer.alloc(100_000, fault), call);
    }
    await port.closeStdin(id, call);
    const expected = faults.map((fault) => `${fault} ${Buffer.alloc(100_000, fault).toString()}`);
    expect((await finish(id)).stdout).toBe(expected.join(""));
  });

  it("is confirmed after a lost reply even when it made the process exit", async () => {
    const { start, exit, port, transport, record } = portRig();
    const id = await start("read -r line", piped);
    const run = transport.run.bind(transport);
    transport.run = async (script) => {
      transport.run = run;
      await run(script);
      await exit(id);
      await expect.poll(() => existsSync(`${record(id)}/socket`), patiently).toBe(false);
      throw new Error("The reply was lost.");
    };
    await port.write(id, Buffer.from("bye\n"), call);
    await expect(port.write(id, Buffer.from("more\n"), call)).rejects.toMatchObject({
      code: "CONFLICT",
      effect: "none",
    });
  });

  it("has an unknown effect when its reply is lost and there is no time to look", async () => {
    const { start, port, transport } = portRig();
    const id = await start("cat", piped);
    transport.inject("lost-reply");
    const hurried = { ...call, reconcileSeconds: 0 };
    await expect(port.write(id, Buffer.from("x"), hurried)).rejects.toMatchObject({
      effect: "unknown",
    });
  });

  it("has an unknown effect when its reply is lost and the next request is refused", async () => {
    const { start, port, transport } = portRig();
    const id = await start("cat", piped);
    const run = transport.run.bind(transport);
    const errors = [new Error("The reply was lost."), refused("UNAVAILABLE", "It is stopped.")];
    transport.run = (script) => (errors.length > 0 ? Promise.reject(errors.shift()) : run(script));
    await expect(port.write(id, Buffer.from("x"), call)).rejects.toMatchObject({
      effect: "unknown",
    });
  });

  it("waits for room while the process does not read, and loses nothing", async () => {
    const { start, finish, port, transport, home } = portRig();
    const id = await start(`${until("go")}; sha256sum`, piped);
    // With no time to hold a request, a full queue shows as repeats.
    transport.limits.seconds = 0;
    const bytes = Buffer.alloc(12 * MiB, "0123456789a");
    let isQueued = false;
    const writing = port.write(id, bytes, call).then(() => (isQueued = true));
    const count = (kind: string) => transport.requests.filter((each) => each.kind === kind).length;
    await expect.poll(() => count("run"), patiently).toBeGreaterThan(5);
    expect([isQueued, count("upload")]).toEqual([false, 2]);
    transport.limits.seconds = 600;
    writeFileSync(`${home}/go`, "");
    await writing;
    await port.closeStdin(id, call);
    expect((await finish(id)).stdout).toContain(createHash("sha256").update(bytes).digest("hex"));
  });
});

describe("a signal", () => {
  it("is delivered once under replay", async () => {
    const { start, finish, port, transport, home } = portRig();
    const id = await start(`trap 'echo got' TERM; : >ready; ${until("go")} 2>&-`);
    await expect.poll(() => existsSync(`${home}/ready`), patiently).toBe(true);
    await port.signal(id, "SIGTERM", call);
    const replay = transport.requests.at(-1)!.text;
    await port.read(id, { reader: "f", cursor: 0 }, 20, call);
    await transport.execute(replay);
    writeFileSync(`${home}/go`, "");
    expect((await finish(id)).stdout).toBe("got\n");
  });

  it("reaches children, also those that made a group of their own", async () => {
    const { start, exit, port, home } = portRig();
    const id = await start(
      "timeout 600 sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 600' & wait",
    );
    await expect.poll(() => existsSync(`${home}/pid`), patiently).toBe(true);
    await port.signal(id, "SIGKILL", call);
    expect(await exit(id)).toMatchObject({ exitCode: 137, timedOut: false });
    const child = Number(readFileSync(`${home}/pid`, "utf8"));
    await expect.poll(() => isRunning(child), patiently).toBe(false);
  });

  it("reaches a child that outlived the process, after which the supervisor leaves", async () => {
    const { start, finish, port, record } = portRig();
    const id = await start("sleep 600 >/dev/null 2>&1 & echo $!");
    const child = Number((await finish(id)).stdout);
    const supervisor = Number.parseInt(readFileSync(`${record(id)}/claim`, "utf8"));
    expect([child, supervisor].map(isRunning)).toEqual([true, true]);
    await port.signal(id, "SIGKILL", call);
    await expect.poll(() => [child, supervisor].map(isRunning), patiently).toEqual([false, false]);
  });
});

describe("the end of a process", () => {
  it("is not held up by a background child, which lives on and may still write", async () => {
    const { run, home } = portRig();
    const script = `(${until("go")}; head -c 1000000 /dev/zero && : >alive) & echo up`;
    expect(await run(script)).toMatchObject({ stdout: "up\n", exitCode: 0 });
    writeFileSync(`${home}/go`, "");
    await expect.poll(() => existsSync(`${home}/alive`), patiently).toBe(true);
  });

  it("comes at the deadline for the whole group", async () => {
    const result = await portRig().run("sleep 600 & echo $!; wait", { deadlineSeconds: 1 });
    expect(result).toMatchObject({ timedOut: true, exitCode: 137 });
    await expect.poll(() => isRunning(Number(result.stdout)), patiently).toBe(false);
  });
});
