import { Readable } from "node:stream";
import { refusal, restate } from "../actors/failures.js";
import { ignore } from "../actors/notify.js";
import { changeFile } from "../actors/operations/change-file.js";
import { BeachsideError } from "../contract/errors.js";
import type { Contents, Filling } from "../contract/files.js";
import { MiB, type Transfer } from "./transfer.js";
import { Uploader } from "./uploader.js";

export type Source = AsyncIterable<unknown> | Iterable<unknown>;

async function* checked(source: Source): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of source) {
      if (chunk instanceof Uint8Array) yield chunk;
      else {
        const fix = "Encode text with Buffer.from().";
        throw refusal("INVALID_ARGUMENT", `Each chunk must be a Uint8Array or a Buffer. ${fix}`);
      }
    }
  } catch (cause) {
    if (cause instanceof BeachsideError) throw restate(cause, { effect: "none" });
    const why = cause instanceof Error ? cause.message : String(cause);
    const message = `The source failed, so nothing was written: ${why}`;
    throw new BeachsideError("INVALID_ARGUMENT", message, { effect: "none", cause });
  }
}

/** Copies the chunks into pieces, so that the source may reuse its buffer while one is resent. */
async function gather(transfer: Transfer, source: Source, uploader: Uploader): Promise<Contents> {
  let piece: Uint8Array = Buffer.allocUnsafe(MiB);
  let filled = 0;
  for await (const chunk of checked(source)) {
    transfer.runtime.caller.throwIfInterrupted(transfer.signal);
    transfer.moved();
    for (let start = 0; start < chunk.length;) {
      if (filled === piece.length) [piece, filled] = [await uploader.send(piece), 0];
      const part = chunk.subarray(start, start + piece.length - filled);
      piece.set(part, filled);
      start += part.length;
      filled += part.length;
    }
  }
  return uploader.finish(piece.subarray(0, filled));
}

/** Sends a change's contents and then the change, which alone touches the destination. */
export async function writeStream(
  transfer: Transfer,
  change: Filling,
  source: Source,
  onConfirmed: (bytes: number) => void = ignore,
): Promise<number> {
  const { runtime, sandbox, signal } = transfer;
  const uploader = new Uploader(transfer, change, onConfirmed);
  try {
    // A source that has stalled never sees the abort, and must not hold up its caller.
    const contents = await runtime.caller.scoped(signal, () =>
      Promise.race([gather(transfer, source, uploader), uploader.failure]),
    );
    transfer.unwatch();
    await changeFile(sandbox, { ...change, contents }, signal);
    transfer.leftOpen.clear();
    if (!(contents instanceof Uint8Array)) return contents.size;
    onConfirmed(contents.length);
    return contents.length;
  } catch (error) {
    if (source instanceof Readable) source.destroy();
    throw error;
  } finally {
    uploader.stop();
  }
}

export async function writeWhole(
  transfer: Transfer,
  change: Filling,
  contents: Uint8Array,
): Promise<void> {
  const { sandbox, signal } = transfer;
  if (contents.length > 16 * MiB) await writeStream(transfer, change, [contents]);
  else await changeFile(sandbox, { ...change, contents }, signal);
}
