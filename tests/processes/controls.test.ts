import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { isRunning } from "../guest/support.js";
import { call } from "../support/transport.js";
import { MiB, newId, patiently, portRig, until } from "./support.js";

const piped = { stdin: "pipe" } as const;

describe("a write", () => {
  it("is applied once however often it arrives, and never after a bar", async () => {
    const { start, finish, write, control, claims } = portRig();
    const id = await start("cat", piped);
    const [repeated, barred] = [newId(), newId()];
    await Promise.all([1, 2, 3].map(() => write(id, "once", repeated)));
    expect(await claims.bar({ id: repeated }, call)).toBe(false);
    expect(await claims.bar({ id: barred }, call)).toBe(true);
    await expect(write(id, "late", barred)).rejects.toMatchObject({ effect: "none" });
    await control(id, { kind: "closeStdin" });
    expect((await finish(id)).stdout).toBe("once");
  });

  it("is still confirmed after it has made the process exit", async () => {
    const { start, exit, write, claims } = portRig();
    const id = await start("read -r line", piped);
    const last = newId();
    await write(id, "bye\n", last);
    await exit(id);
    expect(await claims.observe({ id: last }, 0, call)).toMatchObject({ state: "done" });
    expect(await write(id, "bye\n", last)).toBe(true);
    await expect(write(id, "more\n")).rejects.toMatchObject({ code: "CONFLICT", effect: "none" });
  });

  it("is put off while the process does not read, and loses nothing", async () => {
    const { start, finish, write, control, transport, home } = portRig({ channel: undefined });
    const id = await start(`${until("go")}; sha256sum`, piped);
    transport.limits.seconds = 0;
    const piece = Buffer.alloc(3 * MiB, "0123456789a");
    const third = newId();
    const answers = [await write(id, piece), await write(id, piece), await write(id, piece, third)];
    expect(answers).toEqual([true, true, false]);
    transport.limits.seconds = 600;
    writeFileSync(`${home}/go`, "");
    await expect.poll(() => write(id, piece, third), patiently).toBe(true);
    await control(id, { kind: "closeStdin" });
    const hash = createHash("sha256").update(Buffer.concat([piece, piece, piece]));
    expect((await finish(id)).stdout).toContain(hash.digest("hex"));
  });
});

describe("a signal", () => {
  it("is delivered once when it is repeated", async () => {
    const { start, finish, port, control, home } = portRig();
    const id = await start(`trap 'echo got' TERM; : >ready; ${until("go")} 2>&-`);
    await expect.poll(() => existsSync(`${home}/ready`), patiently).toBe(true);
    const identity = newId();
    await control(id, { kind: "signal", signal: "SIGTERM" }, identity);
    await port.read(id, { reader: "f", cursor: 0 }, 20, call);
    await control(id, { kind: "signal", signal: "SIGTERM" }, identity);
    writeFileSync(`${home}/go`, "");
    expect((await finish(id)).stdout).toBe("got\n");
  });

  it("reaches children, also those that made a session of their own", async () => {
    const { start, exit, control, home } = portRig();
    const id = await start(
      "setsid sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 600' & wait",
    );
    await expect.poll(() => existsSync(`${home}/pid`), patiently).toBe(true);
    await control(id, { kind: "signal", signal: "SIGKILL" });
    expect(await exit(id)).toMatchObject({ exitCode: 137, signal: "SIGKILL", timedOut: false });
    await expect.poll(() => isRunning(readFileSync(`${home}/pid`, "utf8")), patiently).toBe(false);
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

  it("by terminate waits for a child that ignores SIGTERM and keeps forking", async () => {
    const { start, finish, port, transport } = portRig();
    const forker = "trap '' TERM; : >ready; while :; do setsid sleep 600 & sleep 0.5; done";
    const id = await start(`setsid sh -c "${forker}" >/dev/null 2>&1 & ${until("ready")}`);
    await finish(id);
    await port.terminate(id, { id: newId() }, call);
    expect(transport.processes().filter(({ role }) => role === "other")).toEqual([]);
  });

  it("by terminate can be repeated, and cannot be barred once it has arrived", async () => {
    const { start, port, claims } = portRig();
    const [id, identity] = [await start("sleep 600"), { id: newId() }];
    await port.terminate(id, identity, call);
    expect(await claims.bar(identity, call)).toBe(false);
    expect(await port.terminate(id, identity, call)).toMatchObject({ signal: "SIGTERM" });
  });

  it("by terminate comes even when nothing can be recorded", async () => {
    const { start, port, claims, transport, home } = portRig();
    const id = await start("sleep 600");
    const own = `.beachside-${process.getuid!()}`;
    for (const parent of [`${home}/../records`, `${home}/../tmp/${own}`, `/dev/shm/${own}`]) {
      mkdirSync(parent, { recursive: true });
      rmSync(`${parent}/${transport.sandboxId}`, { recursive: true, force: true });
      writeFileSync(`${parent}/${transport.sandboxId}`, "");
    }
    await expect(claims.bar({ id: newId() }, call)).rejects.toMatchObject({ code: "CAPACITY" });
    // With its record gone too, the exit may not be confirmed.
    await Promise.allSettled([port.terminate(id, { id: newId() }, call)]);
    expect(transport.processes().filter(({ role }) => role === "other")).toEqual([]);
  });
});
