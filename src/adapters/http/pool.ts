import type { Socket } from "node:net";
import type { Dispatcher } from "undici/index.js";
import { dial } from "./dial.js";

const CONNECT_MS = 10_000;

/** The connections that requests share. */
export interface Pool {
  readonly agent: Dispatcher;
  /**
   * Sends nothing more on an agent's connections, and lets its open requests finish. When one has
   * gone silent, as after a change of network, the rest would each have to time out in turn.
   */
  retire(agent: Dispatcher): void;
  destroy(): Promise<void>;
}

export async function openPool(idleSeconds: number, socketPath: string | undefined): Promise<Pool> {
  // Imported lazily, and only the Agent, because all of undici takes three times as long to load.
  // Bun replaces the bare name `undici` with its own client, which resends a request when a reused
  // connection drops.
  const { default: Agent } = await import("undici/lib/dispatcher/agent.js");
  const dialling = new Set<AbortController>();
  // A retired agent no longer knows its own sockets.
  const sockets = new Set<Socket>();
  let isDestroyed = false;
  // No cap on connections: held requests would make short ones wait. `exchange` does the timing.
  const makeAgent = (): Dispatcher =>
    new Agent({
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
            (socket) => {
              sockets.add(socket.once("close", () => sockets.delete(socket)));
              done(null, socket);
            },
            (error: Error) =>
              done(attempt.signal.aborted ? new Error("it took too long") : error, null),
          );
      },
    });
  let current = makeAgent();
  return {
    get agent() {
      return current;
    },
    retire(agent) {
      if (agent !== current || isDestroyed) return;
      current = makeAgent();
      agent.close(() => {});
    },
    destroy() {
      isDestroyed = true;
      for (const attempt of dialling) attempt.abort();
      const destroyed = current.destroy();
      for (const socket of sockets) socket.destroy();
      return destroyed;
    },
  };
}
