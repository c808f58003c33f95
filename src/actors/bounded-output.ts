import type { OutputStream } from "../contract/values.js";

interface Piece {
  readonly stream: OutputStream;
  bytes: Uint8Array;
}

/** Keeps the first or the last `limit` bytes of both streams together. */
export class BoundedOutput {
  truncated = false;
  readonly #limit: number;
  readonly #keep: "start" | "end";
  #pieces: Piece[] = [];
  #size = 0;

  constructor(limit: number, keep: "start" | "end") {
    this.#limit = limit;
    this.#keep = keep;
  }

  add(stream: OutputStream, bytes: Uint8Array): void {
    this.truncated ||= this.#size + bytes.length > this.#limit;
    const kept = this.#keep === "start" ? bytes.subarray(0, this.#limit - this.#size) : bytes;
    if (kept.length === 0) return;
    // A copy, because a view would keep its whole page of the log in memory.
    this.#pieces.push({ stream, bytes: new Uint8Array(kept) });
    this.#size += kept.length;
    if (this.#size > 2 * this.#limit) this.#dropExcess();
  }

  bytes(): Record<OutputStream, Uint8Array> {
    this.#dropExcess();
    const join = (wanted: OutputStream): Uint8Array =>
      Buffer.concat(
        this.#pieces.filter(({ stream }) => stream === wanted).map(({ bytes }) => bytes),
      );
    return { stdout: join("stdout"), stderr: join("stderr") };
  }

  #dropExcess(): void {
    for (const piece of this.#pieces) {
      const dropped = Math.min(piece.bytes.length, Math.max(0, this.#size - this.#limit));
      piece.bytes = piece.bytes.subarray(dropped);
      this.#size -= dropped;
    }
    this.#pieces = this.#pieces.filter(({ bytes }) => bytes.length > 0);
  }
}
