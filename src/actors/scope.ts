import type { Call } from "../contract/call.js";

/** One wait that can be stopped. Its signal is made only if asked for: on Node 20 each takes 2 kB. */
export class Scope {
  reject: ((reason: Error) => void) | undefined;
  /** Called synchronously at the stop, before any promise handler runs. */
  onStop: (() => void) | undefined;
  readonly #controller = new AbortController();

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  stop(reason: Error): void {
    this.reject?.(reason);
    this.onStop?.();
    this.#controller.abort(reason);
  }
}

const SCOPE = Symbol("scope");
/** An own, enumerable getter, so that an adapter's `{ ...call }` keeps the signal. */
const lazySignal: PropertyDescriptor & ThisType<{ [SCOPE]: Scope }> = {
  enumerable: true,
  get() {
    return this[SCOPE].signal;
  },
};

export function callIn(scope: Scope, requestSeconds: number, reconcileSeconds: number): Call {
  const call = { requestSeconds, reconcileSeconds, [SCOPE]: scope };
  return Object.defineProperty(call, "signal", lazySignal) as unknown as Call;
}
