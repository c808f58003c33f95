import type { Call } from "../../contract/call.js";
import { compact, invoke } from "../quote.js";
import { repeatable } from "../retry.js";
import { MiB, pieceBytes } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { embedded } from "./embedded.generated.js";
import { named } from "./errors.js";
import { fetchBytes } from "./scripts.js";

/** Large enough to hide a round trip, small enough that a stream holds little memory. */
export const streamPieceBytes = (transport: GuestTransport): number =>
  Math.min(pieceBytes(transport), 8 * MiB);

const READ = compact(embedded["read.sh"]);

export function read(
  transport: GuestTransport,
  path: string,
  maxBytes: number,
  call: Call,
): Promise<Uint8Array> {
  const EOVERFLOW = `it is over ${maxBytes} bytes. Raise maxBytes, or use readFileStream.`;
  const body = READ + invoke("bs_read", path, maxBytes);
  return fetchBytes(transport, { action: `read ${named(path)}`, hints: { EOVERFLOW }, body }, call);
}

export async function* readStream(
  transport: GuestTransport,
  path: string,
  call: Call,
): AsyncGenerator<Uint8Array> {
  const action = `read ${named(path)}`;
  // The first piece fits in an answer, so that a small file costs one request.
  for (let offset = 0, length = MiB; ; offset += length, length = streamPieceBytes(transport)) {
    const body = READ + invoke("bs_read_range", path, offset, length);
    const piece = await repeatable(() => fetchBytes(transport, { action, body }, call), call);
    if (piece.length > 0) yield piece;
    if (piece.length < length) return;
  }
}
