import { writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { call } from "../support/transport.js";
import { MiB, patiently, portRig, until } from "./support.js";

const FLOOD = `${until("go")}; head -c ${80 * MiB} /dev/zero`;

describe("the log", () => {
  it("keeps the streams apart through thousands of turns", async () => {
    // Each byte waits to be taken from its pipe, so every one of them is a turn.
    const program = `
import fcntl, os, termios
for i in range(9000):
    os.write(1 + i % 2, b"%d" % (i % 10))
    while any(fcntl.ioctl(1 + i % 2, termios.FIONREAD, bytes(4))): os.sched_yield()`;
    const { start, exit, finish } = portRig();
    const id = await start("", { command: { kind: "argv", argv: ["python3", "-Sc", program] } });
    await exit(id);
    expect(await finish(id)).toMatchObject({
      stdout: "02468".repeat(900),
      stderr: "13579".repeat(900),
    });
    expect((await finish(id, 8995)).stdout).toBe("68");
  });

  it.each(["stdio", undefined] as const)(
    "gives exact bytes from any cursor by channel %s",
    async (channel) => {
      const { start, exit, finish } = portRig({ channel });
      const id = await start("seq 1000000");
      await exit(id);
      const lines = Array.from({ length: 1_000_000 }, (_, index) => `${index + 1}\n`);
      const expected = Buffer.from(lines.join(""));
      for (const cursor of [7, 4 * MiB - 1, expected.length]) {
        expect((await finish(id, cursor)).bytes.equals(expected.subarray(cursor))).toBe(true);
      }
    },
  );

  it("answers a waiting read when output comes", async () => {
    const { start, port, home } = portRig();
    const id = await start(`${until("go")}; echo hi; sleep 600`);
    // Longer than the test may take, so only the output can end the wait.
    const page = port.read(id, { reader: "a", cursor: 0 }, 500, call);
    await port.status({ id }, 0, call);
    writeFileSync(`${home}/go`, "");
    expect((await page).chunks).toEqual([
      { stream: "stdout", bytes: Buffer.from("hi\n"), cursor: 3 },
    ]);
  });

  it("drops the oldest output when no reader is attached, and reports the gap", async () => {
    const { start, exit, port, home } = portRig();
    const id = await start(FLOOD);
    await port.release(id, "a", call);
    writeFileSync(`${home}/go`, "");
    expect(await exit(id)).toMatchObject({ start: 16 * MiB, end: 80 * MiB });
    const page = await port.read(id, { reader: "a", cursor: 0 }, 0, call);
    expect([page.gap, page.chunks[0]!.cursor - page.chunks[0]!.bytes.length]).toEqual([
      true,
      16 * MiB,
    ]);
  });

  it("slows the writer for the slowest attached reader, who then misses nothing", async () => {
    const { start, finish, port, home } = portRig();
    const id = await start(FLOOD);
    const status = async () => {
      await port.attach(id, { reader: "f", cursor: 0 }, call);
      return (await port.status({ id }, 0, call))!;
    };
    await status();
    await port.attach(id, { reader: "b", cursor: 0 }, call);
    await port.release(id, "b", call);
    writeFileSync(`${home}/go`, "");
    await expect.poll(async () => (await status()).end, patiently).toBeGreaterThanOrEqual(68 * MiB);
    expect(await port.status({ id }, 1, call)).toMatchObject({ state: "running", start: 0 });
    const { gap, bytes } = await finish(id);
    expect([gap, bytes.length]).toEqual([false, 80 * MiB]);
  });

  it("does not keep a killed process waiting for its reader", async () => {
    const { start, port, control } = portRig();
    const id = await start("cat /dev/zero");
    const status = async () => (
      await port.attach(id, { reader: "a", cursor: 0 }, call),
      port.status({ id }, 0, call)
    );
    await expect
      .poll(async () => (await status())?.end, patiently)
      .toBeGreaterThanOrEqual(68 * MiB);
    await control(id, { kind: "signal", signal: "SIGKILL" });
    await expect.poll(status, patiently).toMatchObject({ state: "exited", exitCode: 137 });
  });

  it("goes on after a command has removed it, and reports the gap", async () => {
    const { start, finish, port, home } = portRig();
    const id = await start(`echo a; ${until("go")}; rm -r ../records; echo b`);
    await port.read(id, { reader: "f", cursor: 0 }, 20, call);
    writeFileSync(`${home}/go`, "");
    await expect.poll(() => port.status({ id }, 0, call), patiently).toMatchObject({ exitCode: 0 });
    expect(await finish(id)).toMatchObject({ stdout: "b\n", gap: true });
  });
});
