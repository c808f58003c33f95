import { randomSubmission } from "../actors/identity.js";
import { BeachsideError } from "../contract/errors.js";
import type { FilePiece, PieceRequest } from "../contract/files.js";
import { plainBytes } from "../contract/decode.js";
import { ahead, MiB, type Transfer, WINDOW_BYTES } from "./transfer.js";

export interface Range {
  readonly offset?: number | undefined;
  readonly length?: number | undefined;
}

const lengthOf = ({ chunks }: FilePiece): number =>
  chunks.reduce((sum, chunk) => sum + chunk.length, 0);

/**
 * A file's pieces in order, all from the file that had the path at the start. Only the first is
 * fetched until more is wanted, and from then on a window is kept ahead of the consumer.
 */
export async function* pieces(
  transfer: Transfer,
  path: string,
  { offset = 0, length = Infinity, needsVersion }: Range & Pick<PieceRequest, "needsVersion">,
  { firstBytes = MiB, windowBytes = WINDOW_BYTES } = {},
): AsyncGenerator<FilePiece> {
  const end = offset + length;
  const pass = {
    path,
    reader: randomSubmission(),
    end: end < Infinity ? end : undefined,
    needsVersion,
  };
  const read = (request: Omit<PieceRequest, keyof typeof pass>): Promise<FilePiece> =>
    ahead(transfer.ask((files, call) => files.readPiece({ ...pass, ...request }, call)));

  let piece = await read({ offset, length: Math.min(length, firstBytes) });
  const { inode, shortcut, pieceBytes } = piece;
  const coming: Promise<FilePiece>[] = [];
  for (let next = offset + lengthOf(piece); ;) {
    const isLast = piece.atEnd || (next >= end && coming.length === 0);
    transfer.leftOpen[isLast ? "delete" : "add"](pass.reader);
    yield piece;
    if (piece.atEnd) return;
    while (
      next < end &&
      (coming.length === 0 || (next < piece.size && coming.length * pieceBytes < windowBytes))
    ) {
      coming.push(
        read({ offset: next, length: Math.min(pieceBytes, end - next), inode, shortcut }),
      );
      next += pieceBytes;
    }
    const following = coming.shift();
    if (!following) return;
    piece = await following;
  }
}

export async function* readStream(
  transfer: Transfer,
  path: string,
  range: Range,
): AsyncGenerator<Uint8Array[]> {
  const { offset = 0, length = Infinity } = range;
  let bytes = 0;
  for await (const piece of pieces(transfer, path, range)) {
    bytes += lengthOf(piece);
    transfer.report({ bytes, totalBytes: Math.max(bytes, Math.min(length, piece.size - offset)) });
    yield piece.chunks.filter((chunk) => chunk.length > 0).map(plainBytes);
  }
}

export async function readWhole(
  transfer: Transfer,
  path: string,
  range: Range & { maxBytes: number },
): Promise<Uint8Array> {
  const { offset = 0, length = Infinity, maxBytes } = range;
  let whole: Uint8Array = new Uint8Array();
  let size = 0;
  // Everything will be held anyway, so a wider window costs no memory.
  const windowBytes = 2 * WINDOW_BYTES;
  const pace = { firstBytes: Math.min(windowBytes, maxBytes + 1), windowBytes };
  for await (const piece of pieces(transfer, path, range, pace)) {
    const expected = Math.min(length, piece.size - offset);
    const needed = size + lengthOf(piece);
    if (Math.max(needed, expected) > maxBytes) {
      throw new BeachsideError(
        "OUTPUT_CAPACITY",
        `Cannot read ${JSON.stringify(path)}: it is over ${maxBytes} bytes. Raise maxBytes, read part of it with offset and length, or use readFileStream.`,
        { effect: "none", reason: "EFBIG" },
      );
    }
    // More than once only for a file that grows, or has no true size, as in /proc.
    if (needed > whole.length)
      whole = resized(whole.subarray(0, size), Math.max(needed, expected, 2 * size));
    for (const chunk of piece.chunks) {
      whole.set(chunk, size);
      size += chunk.length;
    }
  }
  return size === whole.length ? whole : resized(whole.subarray(0, size), size);
}

/** Never from Node's shared pool, so that the result's `buffer` holds this file and nothing else. */
function resized(bytes: Uint8Array, length: number): Uint8Array {
  const copy = plainBytes(Buffer.allocUnsafeSlow(length));
  copy.set(bytes);
  return copy;
}
