// How transfers and small calls share a sandbox's channels.
import * as fs from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { boxOnShell, collect, eventually, MiB, pattern } from "./support.js";

describe.each(["stdio", "websocket"] as const)("over %s", (channel) => {
  /** A sandbox with one open channel, and a file of 16 MiB. */
  async function connected(env = {}) {
    const { box, transport, at } = await boxOnShell({ channel, env });
    const bytes = pattern(16 * MiB);
    fs.writeFileSync(at("large"), bytes);
    await eventually(async () => {
      transport.requests.length = 0;
      await box.fileExists(".");
      expect(transport.requests).toEqual([]);
    });
    const stream = transport.streams[0]!;
    const write = vi.spyOn(stream, "write");
    const pieces = () =>
      write.mock.calls.filter(([chunk]) => chunk.subarray(0, 100).includes("reading.piece")).length;
    const sizes: number[] = [];
    stream.on("data", (chunk: Buffer) => sizes.push(chunk.length));
    return { box, transport, at, bytes, stream, pieces, sizes };
  }

  test("calls in turn share one channel, and a read of 16 MiB is one call", async () => {
    const { box, transport, at, bytes, pieces, sizes } = await connected();
    expect(bytes.equals(await box.readFile("large"))).toBe(true);
    expect(pieces()).toBe(1);
    // It comes bit by bit, so a slow line is not taken for a silent one.
    expect(Math.max(...sizes)).toBeLessThan(4 * MiB);
    await box.writeFileStream("copy", [bytes, bytes]);
    const twice = Buffer.concat([bytes, bytes]);
    expect(twice.equals(await box.readFile("copy"))).toBe(true);
    await box.exec(["rm", "copy"]);
    expect(fs.existsSync(at("copy"))).toBe(false);
    expect([transport.streams.length, transport.requests]).toEqual([1, []]);
  });

  test("calls made together with reads of small files all keep the channel", async () => {
    const { box, transport, at } = await connected();
    fs.writeFileSync(at("small"), "text");
    const read = () => box.readTextFile("small");
    expect(await Promise.all([read(), read(), read()])).toEqual(["text", "text", "text"]);
    expect(await Promise.all([read(), box.fileExists("small")])).toEqual(["text", true]);
    expect([transport.streams.length, transport.requests]).toEqual([1, []]);
  });

  test("a large read leaves the channel to a command that is running", async () => {
    const { box, transport, at, bytes, pieces } = await connected();
    const command = box.exec("touch began; until [ -e done ]; do sleep 0.02; done");
    await eventually(() => expect(fs.existsSync(at("began"))).toBe(true));
    expect(bytes.equals(await box.readFile("large"))).toBe(true);
    expect([pieces(), transport.streams.length]).toEqual([1, 2]);
    fs.writeFileSync(at("done"), "");
    await command;
  });

  test("an upload that is stuck holds up no small call", async () => {
    const { box, stream } = await connected();
    stream.cork();
    const upload = box.writeFile("new", pattern(2 * MiB));
    await eventually(() => expect(stream.writableLength).toBeGreaterThan(2 * MiB));
    expect(await box.fileExists("new")).toBe(false);
    stream.uncork();
    await upload;
    expect(await box.statFile("new")).toMatchObject({ size: 2 * MiB });
  });

  test("nor does a stream that is stuck and has been aborted", async () => {
    const { box, stream, pieces } = await connected();
    const abort = new AbortController();
    const chunks = box.readFileStream("large", { signal: abort.signal });
    await chunks.next();
    stream.pause();
    const download = collect(chunks);
    await eventually(() => expect(pieces()).toBeGreaterThan(1));
    abort.abort();
    await expect(download).rejects.toMatchObject({ code: "WAIT_ABORTED" });
    expect(await box.fileExists("large")).toBe(true);
    expect(stream.destroyed).toBe(false);
  });

  test("a whole read that is aborted stops coming", async () => {
    const { box, stream, pieces } = await connected();
    stream.pause();
    const abort = new AbortController();
    const download = box.readFile("large", { signal: abort.signal });
    await eventually(() => expect(pieces()).toBe(1));
    abort.abort();
    await expect(download).rejects.toMatchObject({ code: "WAIT_ABORTED" });
    expect([await box.fileExists("large"), stream.destroyed]).toEqual([true, true]);
  });

  test("a file over maxBytes is refused before much of it has come", async () => {
    const { box, sizes } = await connected();
    const refused = box.readFile("large", { maxBytes: 8 * MiB });
    await expect(refused).rejects.toMatchObject({ code: "OUTPUT_CAPACITY" });
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(MiB);
  });

  test("a call takes the channel back from a read, although a second one never opens", async () => {
    const { box, transport, stream, pieces } = await connected();
    const open = vi.spyOn(transport.channel!, "open").mockReturnValue(new Promise(() => {}));
    stream.pause();
    const read = box.readFile("large", { length: MiB });
    await eventually(() => expect(pieces()).toBe(1));
    const during = box.fileExists("large");
    await eventually(() => expect(open).toHaveBeenCalled());
    stream.resume();
    expect([(await read).length, await during]).toEqual([MiB, true]);
    const before = transport.requests.length;
    await box.fileExists("large");
    expect([before, transport.requests.length]).toEqual(channel === "stdio" ? [0, 0] : [1, 1]);
  });

  test.for([undefined, "glibc.malloc.perturb=0"])(
    "the helper gives a transfer's memory back, and commands see the image's tunables: %s",
    async (tunables) => {
      const { box, transport } = await connected(tunables ? { GLIBC_TUNABLES: tunables } : {});
      const printed = await box.exec('printf %s "${GLIBC_TUNABLES-unset}"');
      expect(printed.stdoutText()).toBe(tunables ?? "unset");
      const { pid } = transport.processes().find(({ role }) => role === "helper")!;
      const residentMiB = () =>
        Number(/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
      const before = residentMiB();
      for (let count = 0; count < 3; count += 1) await box.readFile("large");
      await eventually(() => expect(residentMiB() - before).toBeLessThan(8));
    },
  );
});
