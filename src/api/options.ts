// The options that many calls share. `schemas.ts` checks them.

/** The options of a call that takes only a signal. */
export interface SignalOptions {
  /** Aborts the wait. Work that has already been sent carries on. */
  signal?: AbortSignal | undefined;
}

/** The options of any call that may have to poll. */
export interface WaitOptions extends SignalOptions {
  /** A fixed polling interval, from 50 to 60,000. The default backs off from 20 ms to 2 s. */
  pollMs?: number | undefined;
}

/** The options of a call that can be repeated under a key. */
export interface KeyedOptions extends WaitOptions {
  /** A repeat with this key, from any process, joins the first call. Other input is a `CONFLICT`. */
  idempotencyKey?: string | undefined;
}

/** Which page of a list to read. */
export interface ListOptions extends SignalOptions {
  /** Default 100, at most 200. */
  limit?: number | undefined;
  cursor?: string | undefined;
}
