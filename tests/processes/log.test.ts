import { readdirSync, utimesSync, writeFileSync } from "node:fs";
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

  it.each([
    { transferBytes: 5 * MiB, downloads: true },
    { transferBytes: MiB / 2, downloads: false },
  ])("gives exact bytes from any cursor with transfers of $transferBytes", async (limits) => {
    const { start, exit, finish, transport } = portRig({ limits });
    const id = await start("seq 1000000");
    await exit(id);
    const lines = Array.from({ length: 1_000_000 }, (_, index) => `${index + 1}\n`);
    const expected = Buffer.from(lines.join(""));
    for (const cursor of [7, 4 * MiB - 1, expected.length]) {
      expect((await finish(id, cursor)).bytes.equals(expected.subarray(cursor))).toBe(true);
    }
    expect(transport.requests.some(({ kind }) => kind === "download")).toBe(limits.downloads);
  });

  it("answers a waiting read when output comes", async () => {
    const { start, port, home } = portRig();
    const id = await start(`${until("go")}; echo hi; sleep 600`);
    // Longer than the test may take, so only the output can end the wait.
    const page = port.read(id, { reader: "a", cursor: 0 }, 500, call);
    await port.status(id, 0, call);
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
    expect([page.gap, page.chunks[0]?.cursor]).toEqual([true, 20 * MiB]);
  });

  it("slows the writer for the slowest attached reader, who then misses nothing", async () => {
    const { start, finish, port, home } = portRig();
    const id = await start(FLOOD);
    const status = async () => {
      await port.attach(id, { reader: "f", cursor: 0 }, call);
      return (await port.status(id, 0, call))!;
    };
    await status();
    await port.attach(id, { reader: "b", cursor: 0 }, call);
    await port.release(id, "b", call);
    writeFileSync(`${home}/go`, "");
    await expect.poll(async () => (await status()).end, patiently).toBeGreaterThanOrEqual(68 * MiB);
    expect(await port.status(id, 1, call)).toMatchObject({ state: "running", start: 0 });
    const { gap, bytes } = await finish(id);
    expect([gap, bytes.length]).toEqual([false, 80 * MiB]);
  });

  it("does not keep a killed process waiting for its reader", async () => {
    const { start, port } = portRig();
    const id = await start("cat /dev/zero");
    const status = async () => (
      await port.attach(id, { reader: "a", cursor: 0 }, call),
      port.status(id, 0, call)
    );
    await expect
      .poll(async () => (await status())?.end, patiently)
      .toBeGreaterThanOrEqual(68 * MiB);
    await port.signal(id, "SIGKILL", call);
    await expect.poll(status, patiently).toMatchObject({ state: "exited", exitCode: 137 });
  });

  it("keeps the exit code, and reports a gap, when the last output cannot be stored", async () => {
    const { start, finish, transport } = portRig();
    const run = transport.run.bind(transport);
    // A limit on the size of files fails a write as a full disk does. It counts 512-byte blocks.
    transport.run = (script) => run(`ulimit -f 64; ${script}`);
    const { bytes, ...result } = await finish(await start("head -c 33000 /dev/zero; exit 3"));
    expect([bytes.length, result.end, result.gap, result.exitCode]).toEqual([
      64 * 512 - "\0".length,
      33_000,
      true,
      3,
    ]);
  });

  it("is removed by a later start, some time after delivery, if it need not be kept", async () => {
    const { start, finish, port, home } = portRig();
    const [old, recent, kept] = [
      await start("echo a", { discardOutput: true }),
      await start("echo b", { discardOutput: true }),
      await start("echo c"),
    ];
    for (const id of [old, recent, kept]) await finish(id);
    const notes = `${home}/.beachside/box/delivered-logs`;
    for (const id of readdirSync(notes)) if (id !== recent) utimesSync(`${notes}/${id}`, 0, 0);
    await start("true");
    await expect.poll(() => readdirSync(notes), patiently).toEqual([recent]);
    expect(await port.status(old, 0, call)).toMatchObject({ exitCode: 0, start: 2, end: 2 });
    expect([(await finish(recent)).stdout, (await finish(kept)).stdout]).toEqual(["b\n", "c\n"]);
  });
});
