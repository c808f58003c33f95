import type { Clock, Task } from "./clock.js";

/** Changes of state that take time, and that a test can stall. */
export class Transitions {
  readonly #clock: Clock;
  readonly #defaultMs: number;
  readonly #holds = new Set<symbol>();
  readonly #stalled = new Set<Task>();

  constructor(clock: Clock, defaultMs: number) {
    this.#clock = clock;
    this.#defaultMs = defaultMs;
  }

  /** Calls `finish` once the time has passed and nothing holds it. Returns what cancels it. */
  begin(finish: Task, ms = this.#defaultMs): () => void {
    const attempt: Task = () => (this.#holds.size > 0 ? void this.#stalled.add(attempt) : finish());
    const cancelAlarm = this.#clock.after(ms, attempt);
    return () => {
      cancelAlarm();
      this.#stalled.delete(attempt);
    };
  }

  hold(): () => void {
    const hold = Symbol("hold");
    this.#holds.add(hold);
    return () => {
      if (!this.#holds.delete(hold) || this.#holds.size > 0) return;
      for (const attempt of this.#stalled) {
        this.#stalled.delete(attempt);
        this.#clock.run(attempt);
      }
    };
  }
}
