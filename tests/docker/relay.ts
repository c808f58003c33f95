// Stands between a client and the engine: records requests, loses them, or answers in its place.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { TestEngine } from "./engine.js";

export type Fate =
  | "drop-before"
  | "drop-after"
  | { status: number; body: string; headers?: string }
  | undefined;

const REQUEST_LINE = /^(GET|POST|DELETE) (\S+) HTTP\/1\.1\r\n/;

export async function startRelay(engine: TestEngine) {
  const relay = {
    socket: join(engine.directory, `${randomBytes(4).toString("hex")}.sock`),
    /** All that clients have sent. */
    sent: "",
    /** Is given such as `POST /v1.41/containers/create?name=x`. */
    decide: (_request: string): Fate => undefined,
  };
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (client) => {
    const upstream = connect({ path: engine.socket, allowHalfOpen: true });
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    let fate: Fate;
    sockets.add(client.on("error", cut).on("close", cut));
    client.on("end", () => upstream.end());
    client.on("data", (bytes) => {
      const text = bytes.toString("latin1");
      const [, method, path] = REQUEST_LINE.exec(text) ?? [];
      relay.sent += text;
      if (method) fate = relay.decide(`${method} ${path}`);
      if (fate === "drop-before") cut();
      else if (typeof fate !== "object") upstream.write(bytes);
      else if (method) {
        const { status, body, headers = "" } = fate;
        client.write(
          `HTTP/1.1 ${status} \r\n${headers}content-length: ${body.length}\r\n\r\n${body}`,
        );
      }
    });
    upstream.on("error", () => client.end()).on("end", () => client.end());
    upstream.on("data", (bytes) => (fate === "drop-after" ? cut() : client.write(bytes)));
  });
  await once(server.listen(relay.socket), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return relay;
}
