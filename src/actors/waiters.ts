import type { Scope } from "./caller.js";

/** A caller wants the result, a follower wants its turn after it, and an observer wants one read. */
export type Role = "caller" | "follower" | "observer";

export interface Waiter {
  readonly role: Role;
  readonly isSatisfied: () => boolean;
  readonly pollMs?: number | undefined;
}

/** Those who wait on one operation. It is polled only while there are some. */
export class Waiters {
  readonly #all = new Map<Waiter, (error?: Error) => void>();

  get any(): boolean {
    return this.#all.size > 0;
  }

  /** The shortest interval that a waiter asked for. Undefined if one uses the default backoff. */
  get pollMs(): number | undefined {
    const asked = [...this.#all.keys()].map(({ pollMs }) => pollMs ?? 0);
    return (asked.length > 0 && Math.min(...asked)) || undefined;
  }

  has(role: Role): boolean {
    return [...this.#all.keys()].some((waiter) => waiter.role === role);
  }

  only(role: Role): boolean {
    return this.any && [...this.#all.keys()].every((waiter) => waiter.role === role);
  }

  add(waiter: Waiter, scope: Scope): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#all.set(waiter, (error) => (error ? reject(error) : resolve()));
      scope.onStop = () => this.#all.delete(waiter);
    });
  }

  /** Lets go of those who are satisfied or, with an error, of all. */
  release(error?: Error): void {
    for (const [waiter, settle] of this.#all) {
      if ((error ?? waiter.isSatisfied()) && this.#all.delete(waiter)) settle(error);
    }
  }
}
