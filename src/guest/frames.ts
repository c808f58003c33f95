// The one format in which the client and the helper talk, whatever carries it:
//
//   id, head length, body length    three 32-bit numbers, big-endian
//   head                            a JSON object
//   body                            raw bytes
//
// Each request has one reply with the same id, and the helper sends nothing unasked. So a stream is
// a series of calls, and how many of them the client keeps open is its flow control.
import { unconfirmed } from "../contract/results.js";

const HEADER_BYTES = 12;
/** The longest head, and the longest body. */
export const MOST_FRAME_BYTES = 16 * 1024 * 1024;

export interface Frame {
  readonly id: number;
  readonly head: unknown;
  /** Views of the chunks that it arrived in. */
  readonly pieces: readonly Buffer[];
}

export function encodeFrame(id: number, head: object, body?: Uint8Array): Uint8Array[] {
  const text = JSON.stringify(head);
  const start = Buffer.allocUnsafe(HEADER_BYTES + Buffer.byteLength(text));
  start.writeUInt32BE(id, 0);
  start.writeUInt32BE(start.length - HEADER_BYTES, 4);
  start.writeUInt32BE(body?.length ?? 0, 8);
  start.write(text, HEADER_BYTES);
  return body?.length ? [start, body] : [start];
}

/** Copies only when there are several. */
export function joined(pieces: readonly Buffer[]): Buffer {
  return pieces.length === 1 && pieces[0] ? pieces[0] : Buffer.concat(pieces);
}

/** Finds frames in chunks of any size. It holds no more than it has been given. */
export class FrameReader {
  #pieces: Buffer[] = [];
  #missing = HEADER_BYTES;
  #header: { id: number; bodyBytes: number } | undefined;
  #head: { value: unknown } | undefined;

  /** Throws, with `effect: "unknown"`, at the first thing that is not a frame. */
  *read(chunk: Buffer): Generator<Frame> {
    for (let offset = 0; offset < chunk.length || this.#missing === 0;) {
      const piece = chunk.subarray(offset, offset + this.#missing);
      offset += piece.length;
      this.#missing -= piece.length;
      if (piece.length > 0) this.#pieces.push(piece);
      const frame = this.#missing === 0 && this.#finishPart(this.#pieces.splice(0));
      if (frame) yield frame;
    }
  }

  #finishPart(pieces: Buffer[]): Frame | undefined {
    if (!this.#header) {
      const header = joined(pieces);
      this.#header = { id: header.readUInt32BE(0), bodyBytes: header.readUInt32BE(8) };
      this.#missing = header.readUInt32BE(4);
      if (Math.max(this.#missing, this.#header.bodyBytes) > MOST_FRAME_BYTES) throw damaged();
      return undefined;
    }
    if (!this.#head) {
      this.#head = { value: jsonOf(joined(pieces).toString()) };
      this.#missing = this.#header.bodyBytes;
      return undefined;
    }
    const frame = { id: this.#header.id, head: this.#head.value, pieces };
    this.#header = this.#head = undefined;
    this.#missing = HEADER_BYTES;
    return frame;
  }
}

export function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw damaged();
  }
}

export const damaged = (): Error => unconfirmed("The sandbox's answer was cut short or damaged.");
