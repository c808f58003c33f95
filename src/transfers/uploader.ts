import { randomSubmission } from "../actors/identity.js";
import { ignore } from "../actors/notify.js";
import type { Contents, Filling, Upload } from "../contract/files.js";
import { ahead, type Transfer, WINDOW_BYTES } from "./transfer.js";

const NOTHING = new Uint8Array();
/** A client that is only busy must not lose its upload, however short its own limits are. */
const LEAST_IDLE_SECONDS = 30;
const HEARTBEAT_MS = 5000;

/** Sends pieces to an upload in the sandbox, a window at a time, and keeps it alive between them. */
export class Uploader {
  /** Rejects as soon as any request has failed. */
  readonly failure: Promise<never>;
  readonly #transfer: Transfer;
  readonly #change: Filling;
  readonly #onConfirmed: (bytes: number) => void;
  readonly #upload: Upload;
  /** Oldest first. Each gives its buffer back if it can be filled again. */
  readonly #sending: Promise<Uint8Array | undefined>[] = [];
  #fail: (error: unknown) => void = ignore;
  #heartbeat: NodeJS.Timeout | undefined;
  #pieceBytes: number | undefined;
  #sent = 0;
  #confirmed = 0;

  constructor(transfer: Transfer, change: Filling, onConfirmed: (bytes: number) => void) {
    const { requestSeconds, reconcileSeconds } = transfer.runtime.caller.timeouts;
    // As long as this client would go on trying to reach it.
    const idleSeconds = Math.max(Math.ceil(requestSeconds + reconcileSeconds), LEAST_IDLE_SECONDS);
    this.#upload = { id: randomSubmission(), idleSeconds };
    this.#transfer = transfer;
    this.#change = change;
    this.#onConfirmed = onConfirmed;
    this.failure = ahead(new Promise<never>((_, reject) => (this.#fail = reject)));
  }

  /** Resolves with a buffer for the next piece, once the window has room for it. */
  async send(piece: Uint8Array): Promise<Uint8Array> {
    const pieceBytes = (this.#pieceBytes ??= await this.#open());
    this.#start(piece);
    const isFull = this.#sending.length >= Math.max(2, WINDOW_BYTES / pieceBytes);
    const spare = isFull ? await this.#sending.shift() : undefined;
    return spare?.length === pieceBytes ? spare : Buffer.allocUnsafe(pieceBytes);
  }

  /** Contents of only one piece need no upload: they travel with their change. */
  async finish(last: Uint8Array): Promise<Contents> {
    if (this.#pieceBytes === undefined) return last;
    this.#start(last);
    await Promise.all(this.#sending.splice(0));
    return { upload: this.#upload, size: this.#sent };
  }

  stop(): void {
    clearInterval(this.#heartbeat);
  }

  async #open(): Promise<number> {
    const { runtime, sandbox, signal } = this.#transfer;
    this.#transfer.leftOpen.add(this.#upload.id);
    const pieceBytes = await this.#transfer.ask((files, call) =>
      files.openUpload(this.#upload, this.#change, call),
    );
    runtime.caller.throwIfInterrupted(signal);
    // Not through `ask`, because a heartbeat is no progress.
    const beat = (): void =>
      void sandbox
        .readGuest(
          ({ files }, call) => files.writePiece(this.#upload, this.#change, 0, NOTHING, call),
          { signal },
        )
        .catch(this.#fail);
    this.#heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
    return pieceBytes;
  }

  #start(piece: Uint8Array): void {
    const offset = this.#sent;
    let attempts = 0;
    this.#sent += piece.length;
    const sending = this.#transfer
      .ask(
        (files, call) => (
          (attempts += 1),
          files.writePiece(this.#upload, this.#change, offset, piece, call)
        ),
      )
      .then(() => {
        this.#onConfirmed((this.#confirmed += piece.length));
        // An attempt that was given up may still be reading the buffer, and may still arrive.
        return attempts === 1 ? piece : undefined;
      });
    sending.catch(this.#fail);
    this.#sending.push(sending);
  }
}
