import type { Socket } from "node:net";
import type { Call } from "../../contract/call.js";
import { AdapterError } from "../../contract/errors.js";
import type { ChannelStream } from "../../guest/transport.js";
import { dial } from "./dial.js";
import { describe, exchange, type Exchanged, LONGEST_TIMER_MS, unreached } from "./exchange.js";
import { openPool } from "./pool.js";
import { proxyFor } from "./proxy.js";
import type { HttpReply } from "./reply.js";
import { encode, type HttpRequest } from "./request.js";
import { handshake, type WebSocketRequest } from "./websocket.js";

const DEFAULT_MAX_BYTES = 16 * 1024 * 1024;
/** A server says nothing while a body goes up, so that time is allowed for at this rate. */
const SLOWEST_BYTES_PER_SECOND = 64 * 1024;

/** The settings of {@link openHttp}. */
export interface HttpOptions {
  /** How long an unused connection is kept, unless the server names a time. Default 4. */
  readonly idleSeconds?: number;
  /** A Unix socket or named pipe that takes every request, whatever host its URL names. */
  readonly socketPath?: string;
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
  const pool = await openPool(idleSeconds, socketPath);
  const dialling = new Set<AbortController>();
  const upgraded = new Set<ChannelStream>();

  function send(request: HttpRequest, call: Call, protocol?: string): Promise<Exchanged> {
    const { what, holdSeconds = 0, maxBytes = DEFAULT_MAX_BYTES } = request;
    const { options, bodyBytes } = encode(request);
    // Throws for a bad HTTPS_PROXY here, so that it is not reported as an outage.
    if (options.origin.startsWith("https:")) proxyFor(new URL(options.origin));
    const sendSeconds = Math.floor(bodyBytes / SLOWEST_BYTES_PER_SECOND);
    const seconds = call.requestSeconds + holdSeconds + sendSeconds;
    const bounds = { signal: call.signal, seconds, maxBytes, onData: request.onData };
    const [agent, sentAt] = [pool.agent, performance.now()];
    const sent = exchange(agent, what, { ...options, upgrade: protocol ?? null }, bounds);
    // A failure after so long may have been a silent connection. Timers can fire a little early.
    const wasSlow = (): boolean => (performance.now() - sentAt) / 1000 > 0.9 * call.requestSeconds;
    sent.catch(() => wasSlow() && pool.retire(agent));
    return sent;
  }

  return {
    send: async (request, call) => send(request, call),

    async upgrade(request, protocol, call) {
      const reply = await send(request, call, protocol);
      const { socket } = reply;
      if (socket) upgraded.add(socket.once("close", () => upgraded.delete(socket)));
      return reply;
    },

    async openWebSocket(request, { signal, requestSeconds }) {
      signal.throwIfAborted();
      const url = new URL(request.url);
      const attempt = new AbortController();
      const abort = (): void => attempt.abort();
      const timer = setTimeout(abort, Math.min(requestSeconds * 1000, LONGEST_TIMER_MS));
      signal.addEventListener("abort", abort);
      dialling.add(attempt);
      let socket: Socket | undefined;
      try {
        // `ws` listens for errors only once it has loaded.
        socket = (await dial(url, { signal: attempt.signal, socketPath })).on("error", () => {});
        const stream = await handshake(socket, request, attempt.signal);
        upgraded.add(stream.once("close", () => upgraded.delete(stream)));
        return stream;
      } catch (error) {
        socket?.destroy();
        signal.throwIfAborted();
        if (error instanceof AdapterError) throw error;
        const cause = attempt.signal.aborted ? "it did not answer" : describe(error as Error);
        throw unreached(request.what, url.origin, cause);
      } finally {
        clearTimeout(timer);
        signal.removeEventListener("abort", abort);
        dialling.delete(attempt);
      }
    },

    close() {
      for (const attempt of dialling) attempt.abort();
      for (const stream of upgraded) stream.destroy();
      return pool.destroy();
    },
  };
}
