import type { SimulatorClock } from "./types.js";

/** Counts requests in fixed windows, each of which opens with its first request. */
export class RateWindow {
  readonly #clock: SimulatorClock;
  readonly #limit: number;
  readonly #lengthMs: number;
  #endsAt = 0;
  #used = 0;

  constructor(clock: SimulatorClock, limit: number, seconds: number) {
    this.#clock = clock;
    this.#limit = limit;
    this.#lengthMs = seconds * 1000;
  }

  /** Counts one request. Gives the whole seconds to wait if it is over the limit. */
  take(): number | undefined {
    const now = this.#clock.now();
    if (now >= this.#endsAt) [this.#endsAt, this.#used] = [now + this.#lengthMs, 0];
    return ++this.#used > this.#limit ? Math.ceil((this.#endsAt - now) / 1000) : undefined;
  }
}
