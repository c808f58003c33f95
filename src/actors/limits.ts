import PQueue from "p-queue";
import type { Caller } from "./caller.js";
import { ignore } from "./notify.js";

/** Short enough that no waiter starves, long enough that a burst of a few sandboxes is not slowed. */
const POLL_WINDOW_SECONDS = 5;

export interface CreateLimits {
  /** The most creates and restores under way at once. Further ones wait their turn. */
  readonly concurrentCreates?: number | undefined;
  /** The most creates and restores that start in any 60 seconds. */
  readonly createsPerMinute?: number | undefined;
}

function rate(count: number | undefined, seconds: number): PQueue | undefined {
  if (count === undefined) return undefined;
  return new PQueue({ intervalCap: Math.ceil(count), interval: seconds * 1000, strict: true });
}

/** Paces what a whole client sends, however many resources it has. */
export class Limits {
  readonly #caller: Caller;
  readonly #polls: PQueue | undefined;
  readonly #createRate: PQueue | undefined;
  readonly #createSlots: PQueue | undefined;

  constructor(caller: Caller, creates: CreateLimits, pollsPerMinute: number | undefined) {
    const { concurrentCreates: concurrency, createsPerMinute } = creates;
    this.#caller = caller;
    this.#polls = rate(
      pollsPerMinute && (pollsPerMinute * POLL_WINDOW_SECONDS) / 60,
      POLL_WINDOW_SECONDS,
    );
    this.#createRate = rate(createsPerMinute, 60);
    this.#createSlots = concurrency === undefined ? undefined : new PQueue({ concurrency });
  }

  /** Resolves when one more status read may go. */
  async poll(signal: AbortSignal | undefined): Promise<void> {
    await this.#caller.sleep(this.#caller.quietMs, signal);
    await this.#turn(this.#polls, signal);
  }

  /** Resolves when one more create may go, with the function that frees its place. */
  async create(signal: AbortSignal | undefined): Promise<() => void> {
    let release: () => void = ignore;
    try {
      const slots = this.#createSlots;
      if (slots) {
        await this.#caller.scoped(signal, (waiting) => {
          return new Promise<void>((admit) => {
            const occupy = (): Promise<void> =>
              new Promise((free) => {
                release = free;
                admit();
              });
            slots.add(occupy, { signal: waiting }).catch(ignore);
          });
        });
      }
      await this.#turn(this.#createRate, signal);
      return release;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Stops the queues' timers, which would keep the process alive. */
  close(): void {
    for (const queue of [this.#polls, this.#createRate, this.#createSlots]) queue?.clear();
  }

  async #turn(queue: PQueue | undefined, signal: AbortSignal | undefined): Promise<void> {
    if (queue)
      await this.#caller.scoped(signal, (waiting) => queue.add(ignore, { signal: waiting }));
  }
}
