import { setImmediate } from "node:timers/promises";
import PQueue from "p-queue";
import type { Caller } from "./caller.js";
import { ignore } from "./notify.js";

/** Short enough that no waiter starves, long enough that a burst of a few sandboxes is not slowed. */
const POLL_WINDOW_SECONDS = 5;
const CALLS_PER_TURN = 10;

export interface CreateLimits {
  /** The most creates and restores under way at once. Further ones wait their turn. */
  readonly concurrentCreates?: number | undefined;
  /** The most creates and restores that start in any 60 seconds. */
  readonly createsPerMinute?: number | undefined;
}

function rate(count: number | undefined, seconds: number): PQueue | undefined {
  if (!count) return undefined;
  return new PQueue({ intervalCap: Math.ceil(count), interval: seconds * 1000, strict: true });
}

/** Paces what a whole client sends, however many resources it has. */
export class Limits {
  readonly #polls: PQueue | undefined;
  readonly #createRate: PQueue | undefined;
  readonly #createSlots: PQueue | undefined;
  #calls = 0;
  #nextTurn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly caller: Caller,
    { concurrentCreates: concurrency, createsPerMinute }: CreateLimits,
    pollsPerMinute = 0,
  ) {
    this.#polls = rate((pollsPerMinute * POLL_WINDOW_SECONDS) / 60, POLL_WINDOW_SECONDS);
    this.#createRate = rate(createsPerMinute, 60);
    this.#createSlots = concurrency === undefined ? undefined : new PQueue({ concurrency });
  }

  /**
   * Lets a burst of creates or destroys go a few in each turn of the event loop. The first requests then leave
   * sooner, and what each needs only briefly is never kept as long-lived memory.
   */
  spreadOut(): Promise<unknown> {
    if (++this.#calls % CALLS_PER_TURN === 0)
      this.#nextTurn = this.#nextTurn.then(() => setImmediate());
    return this.#nextTurn;
  }

  /** Resolves, after the pause, when one more status read may go. */
  async poll(signal?: AbortSignal, pauseMs = 0): Promise<void> {
    await this.caller.sleep(pauseMs, signal);
    await this.caller.sleep(this.caller.quiet.remainingMs, signal);
    await this.#turn(this.#polls, signal);
  }

  /** Resolves when one more create may go, with the function that frees its place. */
  async create(signal?: AbortSignal): Promise<() => void> {
    let release: () => void = ignore;
    const occupy = (slots: PQueue, waiting: AbortSignal): Promise<void> =>
      new Promise((admit) => {
        const stay = (): Promise<void> => new Promise((free) => admit(void (release = free)));
        slots.add(stay, { signal: waiting }).catch(ignore);
      });
    const slots = this.#createSlots;
    try {
      if (slots) await this.caller.scoped(signal, (waiting) => occupy(slots, waiting));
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

  async #turn(queue: PQueue | undefined, signal?: AbortSignal): Promise<void> {
    if (queue)
      await this.caller.scoped(signal, (waiting) => queue.add(ignore, { signal: waiting }));
  }
}
