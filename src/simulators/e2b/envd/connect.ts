// The Connect protocol, in its JSON form.
import type { Readable } from "node:stream";
import { Refusal } from "../../kit/http.js";

const HEAD_BYTES = 5;
const END_OF_STREAM = 2;
const STATUSES = { invalid_argument: 400, not_found: 404, already_exists: 409, internal: 500 };

export const STREAM_HEADERS = {
  "content-type": "application/connect+json",
  "transfer-encoding": "chunked",
};

export class RpcError extends Error {
  readonly code: keyof typeof STATUSES;

  constructor(code: keyof typeof STATUSES, message: string) {
    super(message);
    this.code = code;
  }
}

function detailsOf(error: unknown): Pick<RpcError, "code" | "message"> {
  if (error instanceof RpcError) return { code: error.code, message: error.message };
  if (error instanceof Refusal) return { code: "invalid_argument", message: error.message };
  return { code: "internal", message: String(error) };
}

export function frame(message: object, flag = 0): Buffer {
  const json = JSON.stringify(message);
  const bytes = Buffer.allocUnsafe(HEAD_BYTES + Buffer.byteLength(json));
  bytes.writeUInt8(flag);
  bytes.writeUInt32BE(bytes.write(json, HEAD_BYTES), 1);
  return bytes;
}

export const lastFrame = (error?: unknown): Buffer =>
  frame(error === undefined ? {} : { error: detailsOf(error) }, END_OF_STREAM);

/** The text of each message in a request's body. */
export async function* messagesOf(body: Readable): AsyncGenerator<string> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    rest = Buffer.concat([rest, chunk]);
    while (rest.length >= HEAD_BYTES && rest.length >= HEAD_BYTES + rest.readUInt32BE(1)) {
      const end = HEAD_BYTES + rest.readUInt32BE(1);
      yield rest.toString("utf8", HEAD_BYTES, end);
      rest = rest.subarray(end);
    }
  }
  if (rest.length > 0)
    throw new RpcError("invalid_argument", "protocol error: incomplete envelope");
}

export function unary(answer: Promise<object | void>): Promise<Response> {
  return answer.then(
    (message) => Response.json(message ?? {}),
    (error: unknown) => {
      const details = detailsOf(error);
      return Response.json(details, { status: STATUSES[details.code] });
    },
  );
}

export function streamOf(...frames: Buffer[]): Response {
  return new Response(new Blob(frames).stream(), { headers: STREAM_HEADERS });
}

/** A stream's error comes in its last frame, under HTTP 200. */
export function streamed(reply: Promise<Response>): Promise<Response> {
  return reply.catch((error: unknown) => streamOf(lastFrame(error)));
}

/** Node 20's own `Readable.toWeb` ends the process if data arrives just as its reader cancels. */
export function webStreamOf(source: Readable): ReadableStream<Uint8Array> {
  const chunks = source[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
  return new ReadableStream({
    async pull(controller) {
      const { value } = await chunks.next();
      if (value) controller.enqueue(value);
      else controller.close();
    },
    cancel: () => void source.destroy(),
  });
}
