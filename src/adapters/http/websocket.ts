// `ws`, on a connection that `dial` made, so that it shares the proxy and certificates of every request.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { AdapterError } from "../../contract/errors.js";
import { refused } from "../../contract/results.js";
import type { ChannelStream } from "../../guest/transport.js";
import { failureOf, type HttpReply, isOk } from "./reply.js";
import { encode, type HttpRequest } from "./request.js";

const LONGEST_TEXT_BYTES = 4 * 1024 * 1024;
const LONGEST_REFUSAL_BYTES = 64 * 1024;

/** A WebSocket to open. Its `url` starts with `https:` or `http:`. */
export interface WebSocketRequest extends Pick<HttpRequest, "what" | "url" | "query" | "headers"> {
  /** Each chunk is one whole message, which is a string if it came as text. By default they are bytes. */
  readonly text?: boolean | undefined;
  /** The error for a reply that turns the upgrade down. Default {@link failureOf}. */
  readonly classify?: ((reply: HttpReply) => AdapterError) | undefined;
}

/** Gives the open stream, or throws the server's refusal. If it throws, the caller ends the socket. */
export async function handshake(
  socket: Socket,
  { text = false, classify = failureOf, ...request }: WebSocketRequest,
  signal: AbortSignal,
): Promise<ChannelStream> {
  const { WebSocket, createWebSocketStream } = await import("ws");
  // It may have closed while `ws` loaded, and would then never answer.
  if (socket.destroyed) throw socket.errored ?? new Error("the connection closed");
  const { origin, path } = encode({ ...request, method: "GET" }).options;
  const peer = new WebSocket(origin + path, {
    headers: { ...request.headers },
    createConnection: () => socket,
    perMessageDeflate: false,
    ...(text && { maxPayload: LONGEST_TEXT_BYTES }),
    // A zero mask saves both ends a pass over every byte. Masking only stops a web page's script
    // from poisoning a proxy's cache, which does not apply here.
    generateMask: (mask) => void mask.fill(0),
  });
  // Made at once, because the first message can come with the server's agreement.
  const stream = createWebSocketStream(peer, { readableObjectMode: text, decodeStrings: !text });
  // Its reader may attach a tick later, and an error with no listener would end the process.
  stream.on("error", () => {}).on("end", () => stream.destroy());

  const turnedDown = new Promise<never>((_, reject) => {
    peer.once("unexpected-response", (_request, response) => {
      const failure = (reply: HttpReply): AdapterError =>
        isOk(reply)
          ? refused("UNAVAILABLE", `${request.what} was not answered by a WebSocket.`)
          : classify(reply);
      replyOf(request.what, response).then(failure).then(reject, reject);
    });
  });
  await Promise.race([once(peer, "open", { signal }), turnedDown]);
  return Object.assign(stream, { ref: () => void socket.ref(), unref: () => void socket.unref() });
}

async function replyOf(what: string, response: IncomingMessage): Promise<HttpReply> {
  let body = Buffer.alloc(0);
  for await (const chunk of response as AsyncIterable<Buffer>) {
    body = Buffer.concat([body, chunk]);
    if (body.length > LONGEST_REFUSAL_BYTES) break;
  }
  return { what, status: response.statusCode ?? 0, headers: response.headers, body };
}
