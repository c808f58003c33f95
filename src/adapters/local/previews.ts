import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { isFromOwner } from "../../contract/socket-owner.js";
import type { Preview } from "../../contract/values.js";
import type { Isolation } from "../../host/index.js";
import type { LocalSandbox } from "./sandbox.js";

/** Each costs two processes. */
const MAX_CONNECTIONS = 256;

interface Forwarder {
  readonly url: Promise<string>;
  close(): void;
}

async function relay(socket: Socket, sandbox: LocalSandbox, port: number): Promise<void> {
  if (!(await isFromOwner(socket))) return void socket.destroy();
  const guest = await sandbox.machine().connect(port);
  if (socket.destroyed) return void guest.destroy();
  guest.on("error", () => socket.destroy());
  socket.on("close", () => guest.destroy());
  socket.pipe(guest).pipe(socket);
  await sandbox.lifetime.noteUse();
}

function forward(sandbox: LocalSandbox, port: number): Forwarder {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (socket) => {
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    relay(socket, sandbox, port).catch(() => socket.destroy());
  });
  server.maxConnections = MAX_CONNECTIONS;
  server.listen(0, "127.0.0.1").unref();
  return {
    url: once(server, "listening").then(
      () => `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Loopback ports of this process that lead to guests' ports, for its user alone. They close with the client. */
export class Previews {
  readonly #isolation: Isolation;
  readonly #forwarders = new Map<string, Forwarder>();

  constructor(isolation: Isolation) {
    this.#isolation = isolation;
  }

  async open(sandbox: LocalSandbox, port: number): Promise<Preview> {
    if (this.#isolation === "none") return { access: "public", url: `http://localhost:${port}` };
    const key = `${sandbox.id}:${port}`;
    const forwarder = this.#forwarders.get(key) ?? forward(sandbox, port);
    this.#forwarders.set(key, forwarder);
    try {
      return { access: "public", url: await forwarder.url };
    } catch (error) {
      this.#forwarders.delete(key);
      throw error;
    }
  }

  /** One sandbox's, or all. */
  close(sandboxId = ""): void {
    for (const [key, forwarder] of this.#forwarders) {
      if (!key.startsWith(sandboxId)) continue;
      forwarder.close();
      this.#forwarders.delete(key);
    }
  }
}
