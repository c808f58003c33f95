interface Waiter {
  readonly isSatisfied: () => boolean;
  readonly pollMs: number | undefined;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

/** The callers waiting on one operation. It is polled only while there are some. */
export class Waiters {
  readonly #all = new Set<Waiter>();

  get any(): boolean {
    return this.#all.size > 0;
  }

  /** The shortest interval that someone asked for, unless another is content with the backoff. */
  get pollMs(): number | undefined {
    const asked = [...this.#all].map(({ pollMs }) => pollMs ?? 0);
    return (asked.length > 0 && Math.min(...asked)) || undefined;
  }

  add(isSatisfied: () => boolean, pollMs: number | undefined, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const waiter = { isSatisfied, pollMs, resolve, reject };
      this.#all.add(waiter);
      signal.addEventListener("abort", () => this.#all.delete(waiter));
    });
  }

  releaseSatisfied(): void {
    for (const waiter of this.#all) {
      if (waiter.isSatisfied() && this.#all.delete(waiter)) waiter.resolve();
    }
  }

  rejectAll(error: unknown): void {
    for (const waiter of this.#all) waiter.reject(error);
    this.#all.clear();
  }
}
