// The options that many calls share. `schemas.ts` checks them.

/** The options of a call that can only be aborted. */
export interface SignalOptions {
  /** Stops the wait, not the work. */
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

export interface ReadOptions extends SignalOptions {
  /** Default 1 MiB, at most 16 MiB. */
  maxBytes?: number | undefined;
}

export interface OverwriteOptions extends SignalOptions {
  /** Default false: an existing entry is a `CONFLICT`. */
  overwrite?: boolean | undefined;
}

interface NewFileOptions extends OverwriteOptions {
  /** Permission bits, such as `0o755`. By default an overwritten file keeps its own. */
  mode?: number | undefined;
  /** Make missing parent directories. Default false. */
  parents?: boolean | undefined;
}

export interface WriteOptions extends NewFileOptions, ReadOptions {}

/** The time limits of a streamed upload or download. */
export interface TransferOptions extends SignalOptions {
  /** How long the whole transfer may take. Default one day. */
  timeoutSeconds?: number | undefined;
  /** How long it may go without moving a chunk. Default 300. */
  inactivitySeconds?: number | undefined;
}

export interface WriteStreamOptions extends NewFileOptions, TransferOptions {}

export interface WalkOptions extends SignalOptions {
  /** Default 64, at most 1,024. */
  maxDepth?: number | undefined;
  /** One more is `OUTPUT_CAPACITY`. Default 100,000, at most 1,000,000. */
  maxEntries?: number | undefined;
  /** Exact paths relative to the root, left out with everything under them. */
  exclude?: readonly string[] | undefined;
}
