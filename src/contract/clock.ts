/** The clock that a provider's timers follow: real time, except under a simulator. */
export interface ProviderClock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Runs a task later, without keeping the process alive. Returns the function that cancels it. */
  after(ms: number, task: () => Promise<void>): () => void;
  /** Starts a task that nobody waits for. A simulator lets it finish before its time jumps. */
  run(task: () => Promise<void>): void;
}

export const realClock: ProviderClock = {
  now: () => Date.now(),
  after(ms, task) {
    const timer = setTimeout(() => void task(), ms).unref();
    return () => clearTimeout(timer);
  },
  run: (task) => void task(),
};
