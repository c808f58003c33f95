import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { Status } from "./protocol.js";

const TOKEN_SECONDS = 3600;

/** Who may call: the holder of the key or, on a cluster that takes no raw keys, of a token for it. */
export class Keys {
  readonly apiKey = `bxd_${randomBytes(16).toString("hex")}`;
  readonly #token = randomBytes(16).toString("hex");
  readonly #exchanges: boolean;

  readonly #exchange = createServer((incoming, outgoing) => {
    const answer = (body: string): void => {
      if (incoming.url !== "/api/v1/auth/token") outgoing.writeHead(404).end();
      else if (body !== JSON.stringify({ api_key: this.apiKey })) outgoing.writeHead(401).end();
      else {
        const expiry = Math.floor(Date.now() / 1000) + TOKEN_SECONDS;
        outgoing.end(JSON.stringify({ token: this.#token, expires_at: expiry }));
      }
    };
    text(incoming).then(answer, () => outgoing.destroy());
  });

  constructor(exchanges: boolean) {
    this.#exchanges = exchanges;
  }

  check(authorization: string): void {
    if (authorization === `Bearer ${this.#exchanges ? this.#token : this.apiKey}`) return;
    // "invalid token" is the SDK's cue to exchange its key.
    throw new Status("UNAUTHENTICATED", this.#exchanges ? "invalid token" : "unknown API key");
  }

  /** The exchange is HTTP/1.1 on the gRPC port, so a connection's first bytes decide who serves it. */
  route(socket: Socket, toGrpc: () => void): void {
    if (!this.#exchanges) return toGrpc();
    socket.once("readable", () => {
      const opening = socket.read() as Buffer | null;
      if (!opening) return;
      socket.unshift(opening);
      if (opening.toString("latin1", 0, 3) === "PRI") toGrpc();
      else this.#exchange.emit("connection", socket);
    });
  }
}
