import { type WebSocket, WebSocketServer } from "ws";
import * as z from "zod";
import type { HttpServer } from "../kit/http.js";
import type { Cloud } from "./cloud.js";

const PING_MS = 25_000;
const MAX_PAYLOAD = 1_000_000;

// Socket.IO frames open with a digit for the transport, and another for the kind of message.
const OPEN = "0";
const PING = "2";
const CONNECT = "40";
const EVENT = "42";

const helloSchema = z.object({ token: z.string() });

/** Pushes every change in the organization to each client that has shown a key. */
export function serveEvents(http: HttpServer, { kit, account, sandboxes }: Cloud): void {
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_PAYLOAD });
  /** With the origin by which each client reached the API. */
  const listeners = new Map<WebSocket, string>();
  const push = (name: string, payload: (origin: string) => object): void => {
    if (listeners.size === 0) return;
    const frames = Array.from(listeners, ([socket, origin]) => ({
      socket,
      frame: EVENT + JSON.stringify([name, payload(origin)]),
    }));
    // An event takes half the latency, as a reply does.
    void kit.travel("after", undefined).then(() => {
      for (const { socket, frame } of frames) socket.send(frame);
    });
  };

  sandboxes.on("created", ({ record }) => {
    push("sandbox.created", (origin) => sandboxes.show(record, origin));
  });
  sandboxes.on("moved", ({ record }, oldState) => {
    push("sandbox.state.updated", (origin) => ({
      sandbox: sandboxes.show(record, origin),
      oldState,
      newState: record.state,
    }));
  });

  const greet = (socket: WebSocket, origin: string): void => {
    const sid = crypto.randomUUID();
    const pings = setInterval(() => socket.send(PING), PING_MS).unref();
    socket.on("error", () => socket.terminate());
    socket.on("close", () => {
      clearInterval(pings);
      listeners.delete(socket);
    });
    const admit = async (frame: string): Promise<void> => {
      await kit.travel("before", undefined);
      if (!account.accepts(`Bearer ${tokenIn(frame)}`)) return socket.close();
      if (socket.readyState === socket.OPEN) listeners.set(socket, origin);
      await kit.travel("after", undefined);
      socket.send(CONNECT + JSON.stringify({ sid }));
    };
    socket.on("message", (data: Buffer) => {
      if (data.toString().startsWith(CONNECT)) void admit(data.toString());
    });
    const timing = { pingInterval: PING_MS, pingTimeout: 20_000 };
    socket.send(OPEN + JSON.stringify({ sid, upgrades: [], ...timing, maxPayload: MAX_PAYLOAD }));
  };

  http.socket("/api/socket.io/", (request, connection, head) => {
    setTimeout(() => {
      if (!account.switches.eventSocket) {
        connection.end("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n");
        return;
      }
      const origin = `http://${request.headers.host}`;
      sockets.handleUpgrade(request, connection, head, (socket) => greet(socket, origin));
    }, kit.settings.latencyMs);
  });
}

function tokenIn(frame: string): string {
  try {
    return helloSchema.parse(JSON.parse(frame.slice(CONNECT.length))).token;
  } catch {
    return "";
  }
}
