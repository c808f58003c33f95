import type { Call } from "../../contract/call.js";
import { exchange } from "./exchange.js";
import type { HttpReply } from "./reply.js";
import { encode, type HttpRequest } from "./request.js";

const DEFAULT_MAX_BYTES = 16 * 1024 * 1024;
/** A server says nothing while a body goes up, so that time is allowed for at this rate. */
const SLOWEST_BYTES_PER_SECOND = 64 * 1024;

export interface HttpOptions {
  /** How long an unused connection is kept, unless the server names a time. Default 4. */
  readonly idleSeconds?: number;
}

/** The connections of one session. Idle ones do not keep the process alive. */
export interface Http {
  /**
   * Sends once, follows no redirect, and resolves with any status. With no whole reply it throws
   * `effect: "none"` if not a byte went out, and `"unknown"` otherwise. An abort throws its reason.
   */
  send(request: HttpRequest, call: Call): Promise<HttpReply>;
  /** Drops every connection, busy or not. */
  close(): Promise<void>;
}

export async function openHttp({ idleSeconds = 4 }: HttpOptions = {}): Promise<Http> {
  // Late and alone, because all of undici takes three times as long to load. Never by the bare name,
  // which Bun answers with a client of its own that resends a request when a reused connection drops.
  const { default: Agent } = await import("undici/lib/dispatcher/agent.js");
  // No cap on connections: held requests would make short ones wait. `exchange` does the timing.
  const agent = new Agent({
    headersTimeout: 0,
    bodyTimeout: 0,
    keepAliveTimeout: idleSeconds * 1000,
  });

  return {
    async send(request, { signal, requestSeconds }) {
      const { what, holdSeconds = 0, maxBytes = DEFAULT_MAX_BYTES } = request;
      const { options, bodyBytes } = await encode(request);
      const sendSeconds = Math.floor(bodyBytes / SLOWEST_BYTES_PER_SECOND);
      const seconds = requestSeconds + holdSeconds + sendSeconds;
      return exchange(agent, what, options, { signal, seconds, maxBytes });
    },
    close: () => agent.destroy(),
  };
}
