// Gathers a stream into one file in a claim's directory, from where a change takes it.
import type { Call } from "../../contract/call.js";
import { unconfirmed } from "../../contract/results.js";
import { CLAIMS } from "../claims.js";
import { compact, invoke } from "../quote.js";
import { repeatable } from "../retry.js";
import { randomId, scratchPath, tidy } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { embedded } from "./embedded.generated.js";
import type { Attempt } from "./errors.js";
import { streamPieceBytes } from "./read.js";
import { ask } from "./scripts.js";

const STAGE = CLAIMS + compact(embedded["stage.sh"]);

/** Regroups chunks into full pieces and a last, shorter one. Each is valid until the next is asked for. */
async function* pieces(chunks: AsyncIterable<Uint8Array>, size: number): AsyncGenerator<Buffer> {
  const piece = Buffer.allocUnsafe(size);
  let filled = 0;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length;) {
      const part = chunk.subarray(start, start + size - filled);
      piece.set(part, filled);
      start += part.length;
      filled = (filled + part.length) % size;
      if (filled === 0) yield piece;
    }
  }
  yield piece.subarray(0, filled);
}

export interface Staging extends Attempt {
  /** Shell source that answers with an error if the change is bound to fail, to save sending the rest. */
  readonly check: string;
}

/** Gives the claim's id, whose directory then has the bytes in `staged`. */
export async function stage(
  transport: GuestTransport,
  chunks: AsyncIterable<Uint8Array>,
  { check, ...attempt }: Staging,
  call: Call,
): Promise<{ id: string; size: number }> {
  const id = randomId();
  const most = streamPieceBytes(transport);
  let size = 0;
  let upload: string | undefined;
  const discard = async (): Promise<void> => {
    if (upload) await tidy(transport, `rm -f ${upload} "$bs_root/claims/${id}/staged"`, call);
  };
  // A source that has stalled never lets the loop see the abort.
  const onAbort = (): void => void discard();
  call.signal.addEventListener("abort", onAbort);
  try {
    for await (const piece of pieces(chunks, most)) {
      call.signal.throwIfAborted();
      if (piece.length === 0 && size > 0) break;
      const path = (upload = scratchPath());
      const place = STAGE + invoke("bs_stage", id, path, most, size / most);
      const body = size === 0 ? `${check}\n${place}` : place;
      size += piece.length;
      await repeatable(() => transport.upload(path, piece, call), call);
      await repeatable(async () => {
        const { words } = await ask(transport, { ...attempt, body }, call);
        if (Number(words[1]) !== size) throw unconfirmed("Part of the stream went missing.");
      }, call);
    }
    return { id, size };
  } catch (error) {
    await discard();
    throw error;
  } finally {
    call.signal.removeEventListener("abort", onAbort);
  }
}
