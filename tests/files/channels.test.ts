// How transfers and small calls share a sandbox's channels.
import * as fs from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { boxOnShell, eventually, MiB, pattern } from "./support.js";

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
    return { box, transport, at, bytes, stream, pieces };
  }

  test("calls in turn share one channel, and a read of 16 MiB is one call", async () => {
    const { box, transport, at, bytes, pieces } = await connected();
    expect(bytes.equals(await box.readFile("large"))).toBe(true);
    expect(pieces()).toBe(1);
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

  test("nor does a download that is stuck and has been aborted", async () => {
    const { box, stream, pieces } = await connected();
    stream.pause();
    const abort = new AbortController();
    const download = box.readFile("large", { signal: abort.signal });
    await eventually(() => expect(pieces()).toBe(1));
    abort.abort();
    await expect(download).rejects.toMatchObject({ code: "WAIT_ABORTED" });
    expect(await box.fileExists("large")).toBe(true);
    expect(stream.destroyed).toBe(false);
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
