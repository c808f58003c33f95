// Streams to and from a sandbox, which last as long as they make progress.
import { Readable } from "node:stream";
import type { Call } from "../contract/call.js";
import { BeachsideError, type Effect } from "../contract/errors.js";
import type { FilePort } from "../contract/guest.js";
import { Deadline } from "./backoff.js";
import { refusal, restate, StalledError } from "./failures.js";
import { ignore } from "./notify.js";
import type { SandboxActor } from "./sandbox.js";

export interface Transfer {
  readonly signal?: AbortSignal | undefined;
  readonly timeoutSeconds: number;
  readonly inactivitySeconds: number;
}

/** Aborts when the caller does, or when either of a transfer's limits passes. */
class Watchdog {
  readonly #controller = new AbortController();
  readonly #transfer: Transfer;
  readonly #deadline: Deadline;
  readonly #effect: Effect;
  readonly #forward = (): void => this.#controller.abort(this.#transfer.signal?.reason);
  #timer: NodeJS.Timeout | undefined;

  constructor(transfer: Transfer, effect: Effect) {
    this.#transfer = transfer;
    this.#effect = effect;
    this.#deadline = new Deadline(transfer.timeoutSeconds);
    if (transfer.signal?.aborted) this.#forward();
    transfer.signal?.addEventListener("abort", this.#forward);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Starts the wait for the next chunk. */
  arm(): void {
    const { timeoutSeconds, inactivitySeconds } = this.#transfer;
    const expire = (): void => {
      const problem =
        this.#deadline.remainingMs < 50
          ? `took over ${timeoutSeconds} s. Raise timeoutSeconds`
          : `moved nothing for ${inactivitySeconds} s. Raise inactivitySeconds`;
      this.#controller.abort(
        new StalledError("TIMEOUT", `The transfer ${problem} if that is expected.`, {
          effect: this.#effect,
        }),
      );
    };
    this.disarm();
    if (this.#deadline.passed) expire();
    if (!this.signal.aborted)
      this.#timer = setTimeout(
        expire,
        Math.min(inactivitySeconds * 1000, this.#deadline.remainingMs),
      );
  }

  disarm(): void {
    clearTimeout(this.#timer);
  }

  stop(reason?: unknown): void {
    this.disarm();
    this.#transfer.signal?.removeEventListener("abort", this.#forward);
    this.#controller.abort(reason);
  }
}

function withoutEffect(error: BeachsideError): BeachsideError {
  const code = error.code === "OUTCOME_UNKNOWN" ? "UNAVAILABLE" : error.code;
  return restate(error, { code, effect: "none" });
}

/** The time a consumer spends on a chunk is not inactivity. */
export async function* download<Chunk>(
  sandbox: SandboxActor,
  open: (files: FilePort, call: Call) => AsyncIterable<Chunk>,
  transfer: Transfer,
): AsyncGenerator<Chunk> {
  const watchdog = new Watchdog(transfer, "none");
  const { signal } = watchdog;
  let source: AsyncIterator<Chunk> | undefined;
  let idle = false;
  const pull = ({ files }: { files: FilePort }, call: Call): Promise<IteratorResult<Chunk>> =>
    (source ??= open(files, { ...call, signal })[Symbol.asyncIterator]()).next();
  try {
    for (;;) {
      watchdog.arm();
      // Not retried from here, since an iterator that has thrown is over: the guest retries each piece.
      const next = await sandbox.mutateGuest(pull, {
        signal,
        extraSeconds: transfer.inactivitySeconds,
      });
      watchdog.disarm();
      if (next.done) return;
      idle = true;
      yield next.value;
      idle = false;
    }
  } catch (error) {
    watchdog.stop(error);
    throw error instanceof BeachsideError ? withoutEffect(error) : error;
  } finally {
    // Ended before the signal aborts, so that an idle source can still remove its scratch files.
    const ended = source?.return?.().catch(ignore);
    if (idle) await ended;
    watchdog.stop();
  }
}

export async function upload<Result>(
  sandbox: SandboxActor,
  chunks: AsyncIterable<unknown> | Iterable<unknown>,
  send: (files: FilePort, chunks: AsyncIterable<Uint8Array>, call: Call) => Promise<Result>,
  transfer: Transfer,
): Promise<Result> {
  const watchdog = new Watchdog(transfer, "unknown");
  let sourceFailure: BeachsideError | undefined;
  let drained = false;
  async function* paced(): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of chunks) {
        if (!(chunk instanceof Uint8Array))
          throw refusal(
            "INVALID_ARGUMENT",
            "Each chunk must be a Uint8Array or a Buffer. Encode text with Buffer.from().",
          );
        watchdog.arm();
        yield chunk;
      }
      drained = true;
    } catch (cause) {
      const why = cause instanceof Error ? cause.message : String(cause);
      const message = `The source failed, so nothing was written: ${why}`;
      sourceFailure =
        cause instanceof BeachsideError
          ? restate(cause, { effect: "none" })
          : new BeachsideError("INVALID_ARGUMENT", message, { effect: "none", cause });
      throw sourceFailure;
    }
  }
  // Until it is read, nothing listens to a stream, and an error such as a missing file would crash.
  const stream = chunks instanceof Readable ? chunks.on("error", ignore) : undefined;
  try {
    watchdog.arm();
    const options = { signal: watchdog.signal, extraSeconds: transfer.timeoutSeconds };
    return await sandbox.mutateGuest(({ files }, call) => send(files, paced(), call), options);
  } catch (error) {
    if (sourceFailure) throw sourceFailure;
    // The destination is touched only after the last chunk.
    throw !drained && error instanceof BeachsideError ? withoutEffect(error) : error;
  } finally {
    watchdog.stop();
    if (!drained) stream?.destroy();
  }
}
