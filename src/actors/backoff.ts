const FIRST_MS = 20;
const GROWTH = 1.4;
const POLL_GROWTH = 1.2;
const LONGEST_MS = 2000;
/** How long a guest may keep a read open while it has no news. */
export const HOLD_SECONDS = 20;

/** How long to pause before attempt `attempt`, counted from 0. The first goes at once. */
export function backoffMs(attempt: number): number {
  return attempt === 0 ? 0 : Math.min(FIRST_MS * GROWTH ** (attempt - 1), LONGEST_MS);
}

/** The pause before a poll. It grows slowly, so that a transition's end is seen at most 20% late. */
export function pollPauseMs(attempt: number): number {
  return Math.min(FIRST_MS * POLL_GROWTH ** attempt, LONGEST_MS);
}

/** A request may have failed because it was held too long, so a retry asks for an answer at once. */
export function holdFor(attempt: number, seconds: number): number {
  return attempt === 0 ? seconds : 0;
}

/** Monotonic, so that setting the system clock neither ends nor stretches a wait. */
export class Deadline {
  #endsAt: number;
  readonly #latest: number;

  constructor(
    private readonly seconds: number,
    spareSeconds = 0,
  ) {
    this.#endsAt = performance.now() + seconds * 1000;
    this.#latest = this.#endsAt + spareSeconds * 1000;
  }

  /** Starts again after a pause, as far as the spare seconds reach. No time at all stays none. */
  restartAfter(pauseMs: number): void {
    const startsAt = performance.now() + pauseMs;
    if (this.seconds > 0 && startsAt < this.#latest)
      this.#endsAt = Math.min(startsAt + this.seconds * 1000, this.#latest);
  }

  get remainingMs(): number {
    return Math.max(0, this.#endsAt - performance.now());
  }

  get passed(): boolean {
    return this.remainingMs === 0;
  }
}
