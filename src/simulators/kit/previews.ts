import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Connections } from "./connections.js";

export interface PreviewTarget {
  /** Gives false after answering the request itself, as for a missing token. */
  readonly admit: (incoming: IncomingMessage, outgoing: ServerResponse) => boolean;
  /** Reaches the guest's port. A rejection becomes an empty 502. */
  readonly connect: () => Promise<Duplex>;
}

/** Providers give each guest port a host name of its own. On loopback it gets a port instead. */
export class Previews {
  readonly #connections: Connections;
  readonly #ports = new Map<string, Promise<number>>();

  constructor(connections: Connections) {
    this.#connections = connections;
  }

  /** The preview's origin, on the host of `origin`. The same `key` always gives the same port. */
  async open(key: string, origin: string, target: PreviewTarget): Promise<string> {
    let port = this.#ports.get(key);
    if (!port) {
      const server = createServer((incoming, outgoing) => {
        if (target.admit(incoming, outgoing)) void forward(incoming, outgoing, target);
      });
      this.#ports.set(key, (port = this.#connections.listen(server)));
    }
    return `http://${new URL(origin).hostname}:${await port}`;
  }
}

/** Passes a request on to a guest's port. */
export async function forward(
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  target: Pick<PreviewTarget, "connect">,
): Promise<void> {
  try {
    const socket = await target.connect();
    outgoing.once("close", () => socket.destroy());
    const { method, url: path, headers } = incoming;
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      const upstream = request({ method, path, headers, createConnection: () => socket }, resolve);
      incoming.pipe(upstream.on("error", reject));
    });
    await pipeline(reply, outgoing.writeHead(reply.statusCode ?? 502, reply.headers));
  } catch {
    if (outgoing.headersSent) outgoing.destroy();
    else outgoing.writeHead(502).end();
  }
}
