import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { type AddressInfo, Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { type WebSocket, WebSocketServer } from "ws";
import { type HttpReply, openHttp, refused, type WebSocketRequest } from "../../src/adapter.js";
import { handshake } from "../../src/adapters/http/websocket.js";

const call = { signal: new AbortController().signal, requestSeconds: 100, reconcileSeconds: 0 };
const eventually = (check: () => void) => vi.waitFor(check, { timeout: 60_000, interval: 5 });

async function clientOf(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const http = await openHttp();
  onTestFinished(async () => {
    await http.close();
    server.close().closeAllConnections();
  });
  const open = (request: Partial<WebSocketRequest> = {}, bounds = {}) =>
    http.openWebSocket({ what: "the socket", url, ...request }, { ...call, ...bounds });
  return { http, open };
}

/** The far end is `ws`, which checks every frame. */
async function pair(request: Partial<WebSocketRequest> = {}) {
  const server = createServer();
  const accepted = once(new WebSocketServer({ server }), "connection");
  const { http, open } = await clientOf(server);
  const stream = await open(request);
  const [peer, { socket }] = (await accepted) as [WebSocket, { socket: Socket }];
  return { http, stream, peer, socket };
}

test("bytes cross unaltered at each size of frame, and the peer's close ends the stream", async () => {
  const { stream, peer } = await pair();
  const sizes = [1, 125, 126, 65_535, 65_536, 300_000];
  let left = sizes.length;
  peer.on("message", (data: Buffer) => {
    peer.send(data);
    if (--left === 0) peer.close();
  });
  const echoed = buffer(stream);
  const sent = sizes.map((size) => randomBytes(size));
  for (const bytes of sent) await new Promise((done) => stream.write(bytes, done));
  expect((await echoed).equals(Buffer.concat(sent))).toBe(true);
});

test("a text message arrives whole, however it is cut, and a ping inside it is answered", async () => {
  const { stream, peer, socket } = await pair({ text: true });
  const pong = once(peer, "pong");
  const message = once(stream, "data");
  // "é" across two frames with a ping between them, a byte at a time.
  for (const byte of [0x01, 1, 0xc3, 0x89, 2, 0x68, 0x69, 0x80, 1, 0xa9]) {
    await new Promise((done) => socket.write(Buffer.of(byte), () => setImmediate(done)));
  }
  expect(await message).toEqual(["é"]);
  expect(String(await pong)).toBe("hi");
  stream.write("ça va");
  expect(await once(peer, "message")).toEqual([Buffer.from("ça va"), false]);
});

test("a reader that stops holds the sender back", async () => {
  const { stream, peer } = await pair();
  const piece = Buffer.alloc(2 ** 20);
  for (let count = 0; count < 32; count++) peer.send(piece);
  peer.close();
  await eventually(() => expect(stream.readableLength).toBeGreaterThan(0));
  for (let turn = 0; turn < 200; turn++) await new Promise(setImmediate);
  expect(stream.readableLength).toBeLessThanOrEqual(2 * 2 ** 20);
  expect(await buffer(stream)).toHaveLength(32 * 2 ** 20);
});

test("a text message that never ends is not gathered without limit", async () => {
  const { stream, peer } = await pair({ text: true });
  peer.on("error", () => {}).send("x".repeat(5 * 2 ** 20), { fin: false });
  expect(String(await once(stream, "error"))).toContain("Max payload");
});

test("closing the client closes its sockets", async () => {
  const { http, stream, peer } = await pair();
  await Promise.all([once(peer, "close"), http.close()]);
  expect(stream.destroyed).toBe(true);
});

test.each([
  [403, "FORBIDDEN"],
  [200, "UNAVAILABLE"],
])("an upgrade answered with %i is %s", async (status, code) => {
  const { open } = await clientOf(createServer((_, reply) => reply.writeHead(status).end()));
  await expect(open()).rejects.toMatchObject({ code, effect: "none" });
});

test("a refusal's body reaches the adapter's own classifier", async () => {
  const { open } = await clientOf(createServer((_, reply) => reply.writeHead(400).end("why")));
  const classify = ({ body }: HttpReply) => refused("CONFLICT", String(body));
  await expect(open({ classify })).rejects.toMatchObject({ code: "CONFLICT", message: "why" });
});

test("an opening that is never answered ends at its time limit, an abort or close()", async () => {
  const held: Socket[] = [];
  const server = createServer().on("upgrade", (_, socket: Socket) => {
    held.push(socket.on("error", () => {}).on("end", () => socket.destroy()));
    socket.resume();
  });
  const { http, open } = await clientOf(server);
  const abort = new AbortController();
  const ends = Promise.allSettled([open({}, { signal: abort.signal }), open()]);
  await eventually(() => expect(held).toHaveLength(2));
  await expect(open({}, { requestSeconds: 0.05 })).rejects.toThrow("did not answer");
  abort.abort("enough");
  await http.close();
  expect(await ends).toMatchObject([{ reason: "enough" }, { reason: { effect: "none" } }]);
  await eventually(() => expect(held.every(({ destroyed }) => destroyed)).toBe(true));
});

test("a connection that drops closes the stream, after what had come", async () => {
  const { stream, peer, socket } = await pair();
  const heard: string[] = [];
  const closed = once(stream, "close");
  peer.send("last", () => socket.destroy());
  stream.on("data", (chunk) => heard.push(String(chunk)));
  await closed;
  expect(heard).toEqual(["last"]);
});

test("a connection that closed before the handshake is not waited on", async () => {
  const socket = new Socket().destroy();
  await once(socket, "close");
  const request = { what: "the socket", url: "http://127.0.0.1" };
  await expect(handshake(socket, request, AbortSignal.timeout(10_000))).rejects.toThrow(
    "the connection closed",
  );
});
