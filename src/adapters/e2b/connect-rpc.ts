// The frames of Connect's streams: a flag byte, a length and JSON.
import { parseReply, refused, unconfirmed } from "../../adapter.js";
import { replies } from "./wire.js";

const HEAD_BYTES = 5;
const END_OF_STREAM = 2;
/** envd's own chunks are 32 KiB. */
const LONGEST_FRAME = 1024 * 1024;
/** With one of these before its start event, the process was never made. */
const REFUSALS = { invalid_argument: "INVALID_ARGUMENT", unauthenticated: "FORBIDDEN" } as const;

export const STREAM_HEADERS = {
  "content-type": "application/connect+json",
  "connect-protocol-version": "1",
  "keepalive-ping-interval": "50",
};

export function frame(message: object): Buffer {
  const json = Buffer.from(JSON.stringify(message));
  const head = Buffer.alloc(HEAD_BYTES);
  head.writeUInt32BE(json.length, 1);
  return Buffer.concat([head, json]);
}

function jsonIn(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

/** Follows the stream that a `Start` answers with. */
export class ProcessReader {
  pid: number | undefined;
  /** A body that ends before this is true was cut. */
  isWhole = false;
  #rest: Buffer = Buffer.alloc(0);

  /** Gives what the process printed to standard output. Throws the stream's own error. */
  *read(chunk: Buffer): Generator<Buffer> {
    let rest = this.#rest.length > 0 ? Buffer.concat([this.#rest, chunk]) : chunk;
    while (rest.length >= HEAD_BYTES) {
      const end = HEAD_BYTES + rest.readUInt32BE(1);
      if (end > LONGEST_FRAME) throw unconfirmed("The reply from E2B's daemon was not a stream.");
      if (end > rest.length) break;
      const json = jsonIn(rest.subarray(HEAD_BYTES, end));
      const { event, error } = parseReply(replies.event, json, "E2B's Start");
      if (error) throw this.#failure(error.code, `E2B's Start failed: ${error.message}`);
      this.isWhole = rest[0] === END_OF_STREAM;
      this.pid ??= event?.start?.pid;
      if (event?.data?.stdout) yield Buffer.from(event.data.stdout, "base64");
      rest = rest.subarray(end);
    }
    this.#rest = rest;
  }

  #failure(code: string, message: string): Error {
    const isRefusal = this.pid === undefined && Object.hasOwn(REFUSALS, code);
    return isRefusal
      ? refused(REFUSALS[code as keyof typeof REFUSALS], message)
      : unconfirmed(message);
  }
}
