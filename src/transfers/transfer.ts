import { setMaxListeners } from "node:events";
import { Deadline } from "../actors/backoff.js";
import { StalledError } from "../actors/failures.js";
import { ignore, notify } from "../actors/notify.js";
import type { Runtime } from "../actors/runtime.js";
import type { SandboxActor } from "../actors/sandbox.js";
import type { Call } from "../contract/call.js";
import type { FilePort, TransferProgress } from "../contract/files.js";
import type { Guest } from "../contract/guest.js";

export const MiB = 1024 * 1024;
/** How much a transfer has under way at once: enough to hide a round trip, in little memory. */
export const WINDOW_BYTES = 8 * MiB;

export interface TransferLimits {
  readonly signal?: AbortSignal | undefined;
  readonly timeoutSeconds?: number | undefined;
  readonly inactivitySeconds?: number | undefined;
  readonly onProgress?: ((progress: TransferProgress) => unknown) | undefined;
}

/** For a request that is awaited later or never, so that its failure is not left unhandled. */
export function ahead<T>(request: Promise<T>): Promise<T> {
  request.catch(ignore);
  return request;
}

/** Many requests to one sandbox, which last as long as they make progress. */
export class Transfer {
  readonly runtime: Runtime;
  /** Readers and uploads that still hold a file in the sandbox, and its space. `end` frees them. */
  readonly leftOpen = new Set<string>();
  readonly #controller = new AbortController();
  readonly #limits: TransferLimits;
  readonly #deadline: Deadline;
  readonly #forward = (): void => this.#controller.abort(this.#limits.signal?.reason);
  readonly #release: () => void;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    readonly sandbox: SandboxActor,
    limits: TransferLimits,
  ) {
    this.runtime = sandbox.runtime;
    this.#limits = limits;
    this.#deadline = new Deadline(limits.timeoutSeconds ?? Infinity);
    this.#release = sandbox.lease.hold();
    setMaxListeners(0, this.signal);
    if (limits.signal?.aborted) this.#forward();
    limits.signal?.addEventListener("abort", this.#forward);
  }

  /** Aborts when the caller's does, when a limit passes, and when the transfer is over. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Sends a request that is safe to repeat, under the client's policy for reads. */
  async askGuest<T>(work: (guest: Guest, call: Call, attempt: number) => Promise<T>): Promise<T> {
    const answer = await this.sandbox.readGuest(work, { signal: this.signal });
    this.moved();
    return answer;
  }

  ask<T>(work: (files: FilePort, call: Call) => Promise<T>): Promise<T> {
    return this.askGuest(({ files }, call) => work(files, call));
  }

  /** Frees something in the sandbox, with one try. If that fails, the sandbox frees it later. */
  tidy(work: (guest: Guest, call: Call) => Promise<void>): void {
    if (this.sandbox.allows("use")) this.runtime.cleanUp(() => this.sandbox.mutateGuest(work));
  }

  /** Restarts the inactivity timer. */
  moved(): void {
    if (this.#timer) this.#watch();
  }

  report(progress: TransferProgress): void {
    const { onProgress } = this.#limits;
    if (onProgress && !this.signal.aborted) notify(onProgress, progress);
  }

  /** Runs `work` within the limits, and ends the transfer. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    try {
      this.#watch();
      return await work();
    } finally {
      this.end();
    }
  }

  /**
   * For a watch or forward, which stays open afterwards: ends the transfer only if `work` fails.
   */
  opening<T>(work: Promise<T>): Promise<T> {
    return work.catch((error: unknown) => {
      this.end();
      throw error;
    });
  }

  /** Yields the items within the limits, and ends the transfer. The consumer's time is not inactivity. */
  async *yielding<T>(batches: AsyncIterable<readonly T[]>): AsyncGenerator<T> {
    try {
      this.#watch();
      for await (const batch of batches) {
        this.unwatch();
        for (const item of batch) {
          this.runtime.caller.throwIfInterrupted(this.signal);
          yield item;
        }
        this.#watch();
      }
    } finally {
      this.end();
    }
  }

  /** Stops timing it, for a wait that has limits of its own. */
  unwatch(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  end(reason: unknown = "over"): void {
    this.unwatch();
    this.#release();
    for (const id of this.leftOpen) this.tidy(({ files }, call) => files.release(id, call));
    this.leftOpen.clear();
    this.#limits.signal?.removeEventListener("abort", this.#forward);
    this.#controller.abort(reason);
  }

  #watch(): void {
    const { timeoutSeconds, inactivitySeconds } = this.#limits;
    this.unwatch();
    if (inactivitySeconds === undefined || this.signal.aborted) return;
    const { remainingMs } = this.#deadline;
    const expire = (): void => {
      const problem =
        remainingMs <= inactivitySeconds * 1000
          ? `took over ${timeoutSeconds} s. Raise timeoutSeconds`
          : `moved nothing for ${inactivitySeconds} s. Raise inactivitySeconds`;
      const message = `The transfer ${problem} if that is expected.`;
      this.end(new StalledError("TIMEOUT", message, { effect: "none" }));
    };
    if (remainingMs === 0) expire();
    else this.#timer = setTimeout(expire, Math.min(inactivitySeconds * 1000, remainingMs));
  }
}
