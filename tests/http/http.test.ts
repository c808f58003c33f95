import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import {
  failureOf,
  type HttpReply,
  type HttpRequest,
  openHttp,
  path,
  readJson,
  retryAfterSeconds,
} from "../../src/adapters/http/index.js";

async function serve(answer: (response: ServerResponse, count: number) => unknown) {
  const seen: { request: IncomingMessage; body: Buffer }[] = [];
  const sockets = { opened: 0, closed: 0 };
  const server = createServer((request, response) => {
    void buffer(request).then((body) => answer(response, seen.push({ request, body })));
  });
  server.on("connection", (socket) => {
    sockets.opened += 1;
    socket.on("close", () => (sockets.closed += 1));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const http = await openHttp();
  onTestFinished(async () => {
    await http.close();
    server.close().closeAllConnections();
  });
  const send = (
    request: Partial<HttpRequest> = {},
    { signal = new AbortController().signal, requestSeconds = 100 } = {},
  ) =>
    http.send(
      { what: "the request", method: "POST", url, ...request },
      { signal, requestSeconds, reconcileSeconds: 0 },
    );
  return { url, seen, sockets, server, http, send };
}

const eventually = (check: () => void) => vi.waitFor(check, { timeout: 60_000, interval: 5 });

const reply = (status: number, headers: HttpReply["headers"] = {}, body = ""): HttpReply => ({
  what: "the request",
  status,
  headers,
  body: Buffer.from(body),
});

describe("a request", () => {
  test("keeps awkward text inside its own path segment or query value", async () => {
    const { url, seen, send } = await serve((response) => response.end());
    await send({
      url: url + path`/a/${"x/y?z#é"}/${".."}/${"\ud800"}`,
      query: { q: "a&b=c d", many: ["1", "2"], none: undefined, off: false },
    });
    expect(seen[0]?.request.url).toBe(
      "/a/x%2Fy%3Fz%23%C3%A9/../%EF%BF%BD?q=a%26b%3Dc%20d&many=1&many=2&off=false",
    );
  });

  test("carries JSON, bytes and forms unaltered", async () => {
    const { seen, send } = await serve((response) => response.end());
    const bytes = Uint8Array.of(255, 0, 13, 10, 254);
    await send({ body: { json: { word: "é" } } });
    await send({ body: { bytes } });
    await send({ body: { form: { path: "/tmp/é", file: bytes } } });

    const [json, raw, multipart] = seen.map(
      ({ request, body }) =>
        new Response(body, { headers: { "content-type": request.headers["content-type"]! } }),
    );
    expect(json!.headers.get("content-type")).toBe("application/json");
    expect(await json!.text()).toBe('{"word":"é"}');
    expect(new Uint8Array(await raw!.arrayBuffer())).toEqual(bytes);
    const form = await multipart!.formData();
    expect(form.get("path")).toBe("/tmp/é");
    expect(new Uint8Array(await (form.get("file") as Blob).arrayBuffer())).toEqual(bytes);
  });

  test.each(["GET", "PUT", "DELETE", "POST"] as const)(
    "is sent once when a reused connection drops under a %s",
    async (method) => {
      const { seen, sockets, send } = await serve((response, count) =>
        count === 1 ? response.end() : response.destroy(),
      );
      await send({ method });
      await new Promise(setImmediate);
      await expect(send({ method })).rejects.toMatchObject({ effect: "unknown" });
      expect([seen.length, sockets.opened]).toEqual([2, 1]);
    },
  );

  test("does not follow a redirect", async () => {
    const elsewhere = await serve((response) => response.end());
    const { send } = await serve((response) =>
      response.writeHead(307, { location: elsewhere.url }).end(),
    );
    expect((await send()).status).toBe(307);
    expect(elsewhere.sockets.opened).toBe(0);
  });

  test("has no effect, and may be repeated, when nothing listens", async () => {
    const { server, send } = await serve((response) => response.end());
    await once(server.close(), "close");
    await expect(send()).rejects.toMatchObject({
      code: "UNAVAILABLE",
      effect: "none",
      retryable: true,
      message: expect.stringContaining("ECONNREFUSED"),
    });
  });

  test("has no effect when the TLS handshake fails", async () => {
    const { url, seen, send } = await serve((response) => response.end());
    await expect(send({ url: url.replace("http", "https") })).rejects.toMatchObject({
      effect: "none",
    });
    expect(seen).toEqual([]);
  });

  test("is never sent once it was aborted while connecting", async () => {
    const { seen, send } = await serve((response) => response.end());
    const controller = new AbortController();
    const aborted = send({ method: "DELETE" }, { signal: controller.signal });
    controller.abort("enough");
    await expect(aborted).rejects.toBe("enough");
    await send({ method: "GET" });
    await send({ method: "GET" });
    expect(seen.map(({ request }) => request.method)).toEqual(["GET", "GET"]);
  });
});

describe("a reply", () => {
  test("that is cut short proves nothing", async () => {
    const { send } = await serve((response) =>
      response.writeHead(200, { "content-length": 10 }).write("half", () => response.destroy()),
    );
    await expect(send()).rejects.toMatchObject({ code: "OUTCOME_UNKNOWN", effect: "unknown" });
  });

  test("is read up to its limit and dropped beyond it", async () => {
    const { sockets, send } = await serve((response, count) =>
      count === 1 ? response.end("x".repeat(1000)) : response.write("x".repeat(1001)),
    );
    expect((await send({ maxBytes: 1000 })).body).toHaveLength(1000);
    await expect(send({ maxBytes: 1000 })).rejects.toThrow("longer than 1000 bytes");
    await eventually(() => expect(sockets.closed).toBeGreaterThan(0));
  });

  test("that never comes ends the wait", async () => {
    const { send } = await serve(() => {});
    await expect(send({}, { requestSeconds: 0.05 })).rejects.toThrow("no answer for 0.05 s");
  });

  test("that never comes takes the idle connections with it, and spares the busy ones", async () => {
    const held: ServerResponse[] = [];
    const { send, http } = await serve((response) => held.push(response));
    const [busy, stays, ...others] = Array.from({ length: 5 }, (_, at) => send({ query: { at } }));
    await eventually(() => expect(held).toHaveLength(5));
    const answer = (at: number) => held.find(({ req }) => req.url?.endsWith(`=${at}`))!.end("ok");
    for (const at of [2, 3, 4]) answer(at);
    await Promise.all(others);
    const earlier = held.map(({ req }) => req.socket);
    await expect(send({}, { requestSeconds: 0.05 })).rejects.toThrow("no answer");
    const next = send({ query: { at: 5 } });
    await eventually(() => expect(held.map(({ req }) => req.url)).toContain("/?at=5"));
    const fresh = held.find(({ req }) => req.url === "/?at=5")!.req.socket;
    for (const at of [0, 5]) answer(at);
    expect((await Promise.all([busy!, next])).map(({ body }) => String(body))).toEqual([
      "ok",
      "ok",
    ]);
    expect(earlier.includes(fresh)).toBe(false);
    await Promise.all([http.close(), expect(stays).rejects.toMatchObject({ effect: "unknown" })]);
  });

  test("may be held for as long as the server was asked to", async () => {
    const { send } = await serve((response) => setTimeout(() => response.end("late"), 100));
    const { body } = await send({ holdSeconds: 100 }, { requestSeconds: 0.01 });
    expect(body.toString()).toBe("late");
  });

  test("that stalls after its headers gives up its connection on abort", async () => {
    const controller = new AbortController();
    const { sockets, send } = await serve((response) =>
      response.write("a", () => controller.abort("enough")),
    );
    await expect(send({}, { signal: controller.signal })).rejects.toBe("enough");
    await eventually(() => expect(sockets.closed).toBeGreaterThan(0));
  });

  test("that is awaited when the client closes proves nothing", async () => {
    const { http, send } = await serve(() => http.close());
    await expect(send()).rejects.toMatchObject({ effect: "unknown" });
  });

  test.each(["<html>", '{"id":', '{"id":7}'])("with the body %s confirms nothing", (body) => {
    expect(() => readJson(reply(200, {}, body), z.object({ id: z.string() }))).toThrow(
      expect.objectContaining({ effect: "unknown" }),
    );
  });
});

test.each([
  [400, "INVALID_ARGUMENT", "none"],
  [401, "UNAUTHENTICATED", "none"],
  [403, "FORBIDDEN", "none"],
  [404, "NOT_FOUND", "none"],
  [409, "CONFLICT", "none"],
  [429, "RATE_LIMIT", "none"],
  [307, "UNAVAILABLE", "none"],
  [303, "OUTCOME_UNKNOWN", "unknown"],
  [408, "OUTCOME_UNKNOWN", "unknown"],
  [500, "OUTCOME_UNKNOWN", "unknown"],
  [503, "OUTCOME_UNKNOWN", "unknown"],
])("status %i is %s with effect %s", (status, code, effect) => {
  expect(failureOf(reply(status))).toMatchObject({ code, effect });
});

test.each([
  [{}, undefined],
  [{ "retry-after": "7" }, 7],
  [{ "retry-after": "2", "retry-after-sandbox-create": "9" }, 9],
  [{ "retry-after": "Thu, 01 Jan 2026 00:00:30 GMT" }, 30],
  [{ "retry-after": "Wed, 31 Dec 2025 00:00:00 GMT" }, 0],
  [{ "retry-after": "soon" }, undefined],
  [{ "retry-after": "-1" }, undefined],
])("the headers %j ask for a wait of %s seconds", (headers, seconds) => {
  vi.setSystemTime("2026-01-01T00:00:00Z");
  onTestFinished(() => void vi.useRealTimers());
  expect(retryAfterSeconds(reply(429, headers))).toBe(seconds);
});
