// What the network does to a reply that the provider has already produced.
import type { ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { fromTheFuture, HTML_PAGE, OVERSIZED_BYTES } from "./garble.js";
import type { Garbling } from "./types.js";

/** JSON or NDJSON. Connect's streams name JSON too, but wrap it in binary frames. */
export function isJson(contentType: string | null | undefined): boolean {
  return /(?<!connect\+)json/.test(contentType ?? "");
}

/** Reads a reply that nobody will get, so that the work behind it runs to its end. */
export function discard(reply: Response): void {
  reply.body?.pipeTo(new WritableStream()).catch(() => {});
}

/**
 * Sends headers that announce a body, whatever the status, since a reply without one could not
 * hang.
 */
export function sendHeaders(reply: Response, outgoing: ServerResponse): void {
  const status = reply.status === 204 ? 200 : reply.status;
  const headers = Object.fromEntries(reply.headers);
  if (headers["content-length"] === "0") delete headers["content-length"];
  outgoing.writeHead(status, headers).flushHeaders();
}

export async function cut(
  reply: Response,
  outgoing: ServerResponse,
  afterBytes?: number,
): Promise<void> {
  reply.headers.delete("content-length");
  sendHeaders(reply, outgoing);
  let left = afterBytes;
  for await (const chunk of chunksOf(reply)) {
    if (outgoing.destroyed) continue;
    left ??= chunk.length >>> 1;
    const part = chunk.subarray(0, left);
    left -= part.length;
    if (part.length > 0) outgoing.write(part);
    if (left === 0) await hangUp(outgoing);
  }
  await hangUp(outgoing);
}

export async function garble(
  reply: Response,
  outgoing: ServerResponse,
  as: Garbling,
): Promise<void> {
  const body = Buffer.from(await reply.arrayBuffer());
  const headers = Object.fromEntries(reply.headers);
  delete headers["content-length"];
  if (as === "html") headers["content-type"] = "text/html";
  outgoing.writeHead(reply.status, headers);
  const damaged = damage(body, isJson(headers["content-type"]), as);
  // A client that stops reading an oversized reply is doing the right thing.
  await pipeline(Readable.from(damaged), outgoing).catch(() => {});
}

function* damage(body: Buffer, holdsJson: boolean, as: Garbling): Generator<Buffer | string> {
  if (as === "html") yield HTML_PAGE;
  else if (as === "truncated") yield body.subarray(0, body.length >>> 1);
  else if (as === "oversized") {
    const padding = Buffer.alloc(2 ** 20, " ");
    for (let sent = 0; sent < OVERSIZED_BYTES; sent += padding.length) yield padding;
    yield body;
  } else if (!holdsJson) yield body;
  else {
    const lines = body.toString().split("\n");
    yield lines
      .map((line) => line && JSON.stringify(fromTheFuture(JSON.parse(line), as)))
      .join("\n");
  }
}

async function* chunksOf({ body }: Response): AsyncGenerator<Uint8Array> {
  if (body) yield* body as AsyncIterable<Uint8Array>;
}

/** Lets what was written leave first, so that the client sees a cut and not a drop. */
async function hangUp(outgoing: ServerResponse): Promise<void> {
  const { socket } = outgoing;
  await new Promise(setImmediate);
  if (socket && !socket.destroyed) await new Promise<void>((resolve) => socket.end(resolve));
  outgoing.destroy();
}
