import { createHash, randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import type { Call } from "../../contract/call.js";
import { refused } from "../../contract/results.js";
import type { ChannelStream } from "../../guest/transport.js";
import { dial } from "./dial.js";
import { exchange, type Exchanged } from "./exchange.js";
import { proxyFor } from "./proxy.js";
import { failureOf, type HttpReply, isOk } from "./reply.js";
import { encode, type HttpRequest } from "./request.js";
import { WebSocketStream } from "./websocket.js";

const DEFAULT_MAX_BYTES = 16 * 1024 * 1024;
/** A server says nothing while a body goes up, so that time is allowed for at this rate. */
const SLOWEST_BYTES_PER_SECOND = 64 * 1024;
const CONNECT_MS = 10_000;
/** From RFC 6455. A server shows that it speaks WebSocket by hashing the client's key with it. */
const WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/** The settings of {@link openHttp}. */
export interface HttpOptions {
  /** How long an unused connection is kept, unless the server names a time. Default 4. */
  readonly idleSeconds?: number;
  /** A Unix socket or named pipe that takes every request, whatever host its URL names. */
  readonly socketPath?: string;
}

/** A WebSocket to open. Its `url` starts with `https:` or `http:`. */
export interface WebSocketRequest extends Pick<HttpRequest, "what" | "url" | "query" | "headers"> {
  /** Each chunk is one whole text message, and is read as a string. By default they are bytes. */
  readonly text?: boolean | undefined;
  /** The error for a reply that turns the upgrade down. Default {@link failureOf}. */
  readonly classify?: ((reply: HttpReply) => Error) | undefined;
}

/** The connections of one session. Idle ones do not keep the process alive. */
export interface Http {
  /**
   * Sends once, follows no redirect, and resolves with any status. With no whole reply it throws
   * `effect: "none"` if not a byte went out, and `"unknown"` otherwise. An abort throws its reason.
   */
  send(request: HttpRequest, call: Call): Promise<HttpReply>;
  /** Like `send`, and asks for another protocol. If the server agrees, the reply has the connection. */
  upgrade(
    request: HttpRequest,
    protocol: string,
    call: Call,
  ): Promise<HttpReply & { socket?: Socket }>;
  /** Opens a WebSocket as a stream with back-pressure. The call's signal ends only the opening. */
  openWebSocket(request: WebSocketRequest, call: Call): Promise<ChannelStream>;
  /** Drops every connection, busy or not. */
  close(): Promise<void>;
}

/** An HTTP client that never resends, and that honours `HTTPS_PROXY` and `NO_PROXY`. */
export async function openHttp({ idleSeconds = 4, socketPath }: HttpOptions = {}): Promise<Http> {
  // Late and alone, because all of undici takes three times as long to load. Never by the bare name,
  // which Bun answers with a client of its own that resends a request when a reused connection drops.
  const { default: Agent } = await import("undici/lib/dispatcher/agent.js");
  const dialling = new Set<AbortController>();
  // No cap on connections: held requests would make short ones wait. `exchange` does the timing.
  const agent = new Agent({
    headersTimeout: 0,
    bodyTimeout: 0,
    keepAliveTimeout: idleSeconds * 1000,
    connect({ protocol, host }, done) {
      const attempt = new AbortController();
      const timer = setTimeout(() => attempt.abort(), CONNECT_MS);
      dialling.add(attempt);
      dial(new URL(`${protocol}//${host}`), { signal: attempt.signal, socketPath })
        .finally(() => {
          clearTimeout(timer);
          dialling.delete(attempt);
        })
        .then(
          (socket) => done(null, socket),
          (error: Error) =>
            done(attempt.signal.aborted ? new Error("it took too long") : error, null),
        );
    },
  });
  const upgraded = new Set<ChannelStream>();

  function send(request: HttpRequest, call: Call, protocol?: string): Promise<Exchanged> {
    const { what, holdSeconds = 0, maxBytes = DEFAULT_MAX_BYTES } = request;
    const { options, bodyBytes } = encode(request);
    // A wrong setting is reported as that, and not as an outage.
    if (options.origin.startsWith("https:")) proxyFor(new URL(options.origin));
    const sendSeconds = Math.floor(bodyBytes / SLOWEST_BYTES_PER_SECOND);
    const seconds = call.requestSeconds + holdSeconds + sendSeconds;
    const bounds = { signal: call.signal, seconds, maxBytes, onData: request.onData };
    return exchange(agent, what, { ...options, upgrade: protocol ?? null }, bounds);
  }

  return {
    send: async (request, call) => send(request, call),

    async upgrade(request, protocol, call) {
      const reply = await send(request, call, protocol);
      const { socket } = reply;
      if (socket) upgraded.add(socket.once("close", () => upgraded.delete(socket)));
      return reply;
    },

    async openWebSocket({ text = false, classify = failureOf, ...request }, call) {
      const key = randomBytes(16).toString("base64");
      const headers = {
        ...request.headers,
        "sec-websocket-key": key,
        "sec-websocket-version": "13",
      };
      const reply = await send({ ...request, method: "GET", headers }, call, "websocket");
      const { socket } = reply;
      if (!socket && !isOk(reply)) throw classify(reply);
      const proof = createHash("sha1").update(`${key}${WEBSOCKET_GUID}`).digest("base64");
      if (!socket || reply.headers["sec-websocket-accept"] !== proof) {
        socket?.destroy();
        throw refused("UNAVAILABLE", `${request.what} was not answered by a WebSocket.`);
      }
      // Its reader may attach a tick later, and an error with no listener would end the process.
      const stream = new WebSocketStream(socket, text).on("error", () => {});
      upgraded.add(stream.once("close", () => upgraded.delete(stream)));
      return stream;
    },

    close() {
      for (const attempt of dialling) attempt.abort();
      for (const stream of upgraded) stream.destroy();
      return agent.destroy();
    },
  };
}
