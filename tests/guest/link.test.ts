import { once } from "node:events";
import { Duplex } from "node:stream";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { Channel } from "../../src/guest/channel.js";
import { encodeFrame } from "../../src/guest/frames.js";
import { call } from "../support/transport.js";
import { eventually, guestOn, MiB, request } from "./support.js";

describe("a channel", () => {
  function channelOn(requestSeconds: number) {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const written: string[] = [];
    const write = (chunk: Buffer, _: unknown, done: () => void) => (
      written.push(String(chunk)),
      done()
    );
    let isHolding = true;
    const stream = Object.assign(new Duplex({ read() {}, write }), {
      ref: () => (isHolding = true),
      unref: () => (isHolding = false),
    });
    const options = { ...call, requestSeconds };
    const channel = new Channel(stream, options);
    return {
      stream,
      ask: () => channel.ask({ head: {} }, options),
      reply: (id: number) => stream.emit("data", Buffer.concat(encodeFrame(id, {}))),
      pings: () => written.filter((text) => text.includes("ping")).length,
      holdsProcess: () => isHolding,
    };
  }

  test("keeps the process alive only during a call, and closes when idle without a word", async () => {
    const { stream, ask, reply, pings, holdsProcess } = channelOn(60);
    const asked = ask();
    expect(holdsProcess()).toBe(true);
    reply(1);
    await asked;
    await vi.advanceTimersByTimeAsync(3000);
    expect([holdsProcess(), stream.destroyed]).toEqual([false, false]);
    await vi.advanceTimersByTimeAsync(3000);
    expect([stream.destroyed, pings(), vi.getTimerCount()]).toEqual([true, 0, 0]);
  });

  test("stays for a long call while its pings are answered, and gives up when they are not", async () => {
    const { stream, ask, reply, pings } = channelOn(2);
    const asked = ask().catch((error: unknown) => error);
    for (let second = 1; second <= 20; second += 1) {
      await vi.advanceTimersByTimeAsync(1000);
      expect([pings(), stream.destroyed]).toEqual([second, false]);
      reply(0);
    }
    await vi.advanceTimersByTimeAsync(3000);
    expect([await asked, stream.destroyed]).toMatchObject([{ effect: "unknown" }, true]);
  });
});

describe("over a WebSocket", () => {
  test("the first command is one request that waits for no channel, and later ones are none", async () => {
    const { run, transport } = guestOn({ channel: "websocket" });
    const { channel } = transport;
    const { open } = channel as unknown as { open: (port: number) => unknown };
    let allow!: () => void;
    const allowed = new Promise<void>((resolve) => (allow = resolve));
    Object.assign(channel!, { open: (port: number) => allowed.then(() => open(port)) });
    expect((await run("echo first")).text).toBe("first\n");
    expect([transport.requests.length, transport.streams.length]).toEqual([1, 0]);
    allow();
    await eventually(async () => {
      transport.requests.length = 0;
      await run("true");
      expect(transport.requests).toEqual([]);
    });
  });

  test("the helper's port answers no call without the client's token", async () => {
    const guest = guestOn({ channel: "websocket" });
    const { transport, run } = guest;
    const dialled = vi.spyOn(transport.channel!, "open");
    await guest.warm!(call);
    const socket = new WebSocket(`ws://127.0.0.1:${dialled.mock.calls[0]![0]}`);
    const heard: unknown[] = [];
    socket.on("message", (message) => heard.push(message)).on("error", () => {});
    await once(socket, "open");
    const guess = encodeFrame(1, {}, Buffer.alloc(24));
    socket.send(Buffer.concat([...guess, ...encodeFrame(2, { name: "ping" })]));
    await new Promise((closed) => socket.on("close", closed));
    expect([heard, (await run("echo fine")).text]).toEqual([[], "fine\n"]);
  });
});

test.each(["stdio", "websocket"] as const)(
  "when a channel by %s cannot be opened, calls go by single requests and it is left alone",
  async (channel) => {
    const { run, transport } = guestOn({ channel });
    const open = vi.spyOn(transport.channel!, "open").mockRejectedValue(new Error("Blocked."));
    for (const word of ["a", "b", "c"]) expect((await run(`echo ${word}`)).text).toBe(`${word}\n`);
    expect([open.mock.calls.length, transport.requests.length]).toEqual([1, 3]);
  },
);

test("a transfer that has stalled holds up no small call", async () => {
  const guest = guestOn({ channel: "stdio" });
  const { run, commands, transport } = guest;
  await run("true");
  guest.stayWarm!(() => {});
  const { open } = transport.channel as unknown as { open: (script: string) => Promise<Duplex> };
  let release!: () => void;
  Object.assign(transport.channel!, {
    async open(script: string) {
      const stream = await open(script);
      release = () => stream.resume();
      return stream.pause();
    },
  });
  const large = commands.start(
    request(`head -c ${8 * MiB} /dev/zero`, { maxOutputBytes: 16 * MiB }),
    100,
    call,
  );
  await eventually(() => expect(transport.streams).toHaveLength(2));
  expect((await run("echo small")).text).toBe("small\n");
  release();
  expect(await large).toMatchObject({ state: "ended", truncated: false });
});
