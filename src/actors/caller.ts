import type { Call } from "../contract/call.js";
import type { BeachsideError } from "../contract/errors.js";
import { unconfirmed } from "../contract/results.js";
import { Deadline } from "./backoff.js";
import {
  clientClosed,
  interruptionBy,
  isRetryable,
  maybeSent,
  sanitize,
  unanswered,
} from "./failures.js";

/** A read is tried this often however small its budget, which takes about a third of a second. */
const LEAST_ATTEMPTS = 5;
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 5000;
/** A read waits out a provider's `Retry-After` up to this long, and reports a longer one. */
const LONGEST_RETRY_AFTER = 60;
/** A longer delay overflows `setTimeout`, which then fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Timeouts {
  readonly requestSeconds: number;
  readonly reconcileSeconds: number;
  readonly waitSeconds: number;
  /** How long a read waits out a rate limit, beyond its usual attempts. */
  readonly rateLimitSeconds: number;
}

export interface CallOptions {
  readonly signal?: AbortSignal | undefined;
  /** Time the call may rightly take, on top of the usual allowance. */
  readonly extraSeconds?: number | undefined;
  /** Values to keep out of its errors, besides the credentials. */
  readonly secrets?: readonly string[] | undefined;
}

export interface ReadOptions extends CallOptions {
  /** How long an outage it rides out. Defaults to `reconcileSeconds`. */
  readonly patienceSeconds?: number | undefined;
}

interface TimeLimit {
  readonly seconds: number;
  readonly error: (seconds: number) => BeachsideError;
}

/**
 * One wait that can be stopped. A fleet has thousands open, so it makes no closure, and its signal is
 * made only if asked for: on Node 20 each takes 2 kB.
 */
export class Scope {
  /** Called synchronously at the stop, before any promise handler runs. */
  onStop: (() => void) | undefined;
  readonly #controller = new AbortController();
  readonly #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly active: Set<Scope>,
    private reject: ((reason: unknown) => void) | undefined,
    private readonly given: AbortSignal | undefined,
    limit: TimeLimit | undefined,
  ) {
    this.#timer =
      limit && setTimeout(expire, Math.min(limit.seconds * 1000, LONGEST_TIMER_MS), this, limit);
    given?.addEventListener("abort", this);
    active.add(this);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  handleEvent(): void {
    if (this.given) this.stop(interruptionBy(this.given));
  }

  stop(reason: Error): void {
    this.fail(reason);
    this.onStop?.();
    this.#controller.abort(reason);
  }

  fail(reason: unknown): void {
    this.reject?.(reason);
    this.end();
  }

  end(): void {
    clearTimeout(this.#timer);
    this.given?.removeEventListener("abort", this);
    this.active.delete(this);
    // V8 keeps what a set once held until a full collection, and `reject` leads to the result.
    this.reject = undefined;
  }
}

const expire = (scope: Scope, { seconds, error }: TimeLimit): void => scope.stop(error(seconds));
const noAnswer = (seconds: number): BeachsideError =>
  unconfirmed(`The provider did not answer within ${seconds} s.`);

const SCOPE = Symbol("scope");
/** An own, enumerable getter, so that an adapter's `{ ...call }` keeps the signal. */
const lazySignal: PropertyDescriptor & ThisType<{ [SCOPE]: Scope }> = {
  enumerable: true,
  get() {
    return this[SCOPE].signal;
  },
};

function callIn(scope: Scope, requestSeconds: number, reconcileSeconds: number): Call {
  const call = { requestSeconds, reconcileSeconds, [SCOPE]: scope };
  return Object.defineProperty(call, "signal", lazySignal) as unknown as Call;
}

/**
 * Makes every call to an adapter. Each is bounded in time, ends when the client closes, and has
 * secrets removed from its errors.
 */
export class Caller {
  closed = false;
  /** The provider's last `Retry-After`. */
  quiet = new Deadline(0);
  // Tracked by hand: `AbortSignal.any` leaks on Node 20 when one source outlives the rest.
  readonly #active = new Set<Scope>();
  readonly #budgets = new WeakMap<AbortSignal, Deadline>();

  constructor(
    readonly timeouts: Timeouts,
    private readonly credentials: readonly string[],
  ) {}

  secrets(more: readonly string[] = []): string[] {
    return [...this.credentials, ...more];
  }

  throwIfInterrupted(signal?: AbortSignal): void {
    if (this.closed) throw clientClosed();
    if (signal?.aborted) throw interruptionBy(signal);
  }

  /** Runs `work` until the signal aborts, the client closes or the limit passes, even if it hangs. */
  race<T>(
    signal: AbortSignal | undefined,
    work: (scope: Scope) => Promise<T> | T,
    limit?: TimeLimit,
  ): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.throwIfInterrupted(signal);
      const scope = new Scope(this.#active, reject, signal, limit);
      const fail = scope.fail.bind(scope);
      try {
        Promise.resolve(work(scope)).then((result) => (scope.end(), resolve(result)), fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  /** The same, for work that needs a signal of its own. */
  scoped<T>(
    signal: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<T> | T,
    limit?: TimeLimit,
  ): Promise<T> {
    return this.race(signal, (scope) => work(scope.signal), limit);
  }

  async sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (ms <= 0) return;
    let timer: NodeJS.Timeout | undefined;
    const elapsed = (): Promise<void> => new Promise((done) => (timer = setTimeout(done, ms)));
    await this.race(signal, elapsed).finally(() => clearTimeout(timer));
  }

  /** Calls once. Being interrupted after that proves nothing, so the effect is then `unknown`. */
  async mutate<T>(work: (call: Call) => Promise<T> | T, options: CallOptions = {}): Promise<T> {
    this.throwIfInterrupted(options.signal);
    try {
      return await this.#attempt(work, options);
    } catch (thrown) {
      return maybeSent(sanitize(thrown, this.secrets(options.secrets)));
    }
  }

  /** Every read made with this signal stops trying at this deadline, however deep it is nested. */
  shareBudget(signal: AbortSignal, deadline: Deadline): void {
    this.#budgets.set(signal, deadline);
  }

  /** The one retry loop for reads. A read changes nothing, so its effect is always `none`. */
  async read<T>(
    work: (call: Call, attempt: number) => Promise<T> | T,
    options: ReadOptions = {},
  ): Promise<T> {
    const { signal, patienceSeconds = this.timeouts.reconcileSeconds } = options;
    let budget = signal && this.#budgets.get(signal);
    let tolerance: Deadline | undefined;
    for (let attempt = 0; ; attempt += 1) {
      try {
        return await this.#attempt((call) => work(call, attempt), options);
      } catch (thrown) {
        const error = sanitize(thrown, this.secrets(options.secrets));
        if (error.effect === "none" && !isRetryable(error)) throw error;
        tolerance ??= new Deadline(this.timeouts.rateLimitSeconds);
        budget ??= new Deadline(patienceSeconds, this.timeouts.rateLimitSeconds);
        const askedSeconds = error.retryAfterSeconds ?? 0;
        const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS);
        // Time spent waiting out a rate limit does not count against the budget for outages.
        if (error.code === "RATE_LIMIT")
          budget.restartAfter(Math.max(askedSeconds * 1000, pauseMs));
        const leftMs = Math.max(
          attempt + 1 < LEAST_ATTEMPTS ? Infinity : budget.remainingMs,
          error.code === "RATE_LIMIT" ? tolerance.remainingMs : 0,
        );
        if (leftMs === 0 || askedSeconds > LONGEST_RETRY_AFTER) throw unanswered(error);
        if (askedSeconds > 0) this.quiet = new Deadline(askedSeconds);
        await this.sleep(Math.max(askedSeconds * 1000, Math.min(pauseMs, leftMs)), signal);
      }
    }
  }

  close(): void {
    this.closed = true;
    for (const scope of this.#active) scope.stop(clientClosed());
  }

  /** Adapters time their own requests. This limit only catches one that never returns. */
  #attempt<T>(work: (call: Call) => Promise<T> | T, options: CallOptions): Promise<T> {
    const { requestSeconds, reconcileSeconds, waitSeconds } = this.timeouts;
    const seconds = Math.max(waitSeconds, requestSeconds) + (options.extraSeconds ?? 0);
    return this.race(
      options.signal,
      (scope) => work(callIn(scope, requestSeconds, reconcileSeconds)),
      { seconds, error: noAnswer },
    );
  }
}
