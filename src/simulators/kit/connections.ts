import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";

/** A fleet opens its connections all at once, and the kernel resets those past the backlog. */
const BACKLOG = 4096;

/** Every listener and open connection of a simulator, so that they can be severed and closed. */
export class Connections {
  readonly #servers = new Set<Server>();
  readonly #open = new Map<Socket, { readonly since: number; timer?: NodeJS.Timeout }>();
  readonly #ageLimits = new Set<{ readonly ms: number }>();
  readonly #severed = new WeakSet<Socket>();

  /** Binds a TCP or HTTP server to a free loopback port, which it returns. */
  async listen(server: Server): Promise<number> {
    this.#servers.add(server);
    server.once("close", () => this.#servers.delete(server));
    server.on("connection", (socket: Socket) => {
      this.#open.set(socket, { since: performance.now() });
      socket.once("close", () => {
        clearTimeout(this.#open.get(socket)?.timer);
        this.#open.delete(socket);
      });
      this.#watch(socket);
    });
    await once(server.listen({ host: "127.0.0.1", port: 0, backlog: BACKLOG }), "listening");
    return (server.address() as AddressInfo).port;
  }

  /** Drops connections as they reach this age, until the returned function is called. */
  limitAge(ms: number): () => void {
    const limit = { ms };
    this.#ageLimits.add(limit);
    this.#watchAll();
    return () => {
      this.#ageLimits.delete(limit);
      this.#watchAll();
    };
  }

  clearAgeLimits(): void {
    this.#ageLimits.clear();
    this.#watchAll();
  }

  wasSevered(socket: Socket): boolean {
    return this.#severed.has(socket);
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#open.keys()) socket.destroy();
  }

  #watchAll(): void {
    for (const socket of this.#open.keys()) this.#watch(socket);
  }

  #watch(socket: Socket): void {
    const connection = this.#open.get(socket);
    clearTimeout(connection?.timer);
    if (!connection || this.#ageLimits.size === 0) return;
    const limit = Math.min(...Array.from(this.#ageLimits, ({ ms }) => ms));
    const sever = (): void => void this.#severed.add(socket.destroy());
    connection.timer = setTimeout(sever, Math.max(0, connection.since + limit - performance.now()));
  }
}
