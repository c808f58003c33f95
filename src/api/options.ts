// The options that many calls share, and how they are checked.
import { setMaxListeners } from "node:events";
import * as z from "zod";
import { clientClosed } from "../actors/failures.js";
import type { Runtime } from "../actors/runtime.js";
import { parse } from "../contract/parse.js";
import { key } from "./schemas.js";

/** The options of a call that takes only a signal. */
export interface SignalOptions {
  /** Aborts the wait. Work that has already been sent carries on. */
  signal?: AbortSignal | undefined;
}
export const signalOptions = z.strictObject({
  signal: z.instanceof(AbortSignal, { error: "expected an AbortSignal" }).optional(),
});

/** The options of any call that may have to poll. */
export interface WaitOptions extends SignalOptions {
  /** A fixed polling interval, from 50 to 60,000. The default backs off from 20 ms to 2 s. */
  pollMs?: number | undefined;
}
export const waitOptions = signalOptions.extend({
  pollMs: z.number().min(50).max(60_000).optional(),
});

/** The options of a call that can be repeated under a key. */
export interface KeyedOptions extends WaitOptions {
  /** A repeat with this key, from any process, joins the first call. Other input is a `CONFLICT`. */
  idempotencyKey?: string | undefined;
}
export const keyedOptions = waitOptions.extend({ idempotencyKey: key.optional() });

/** Which page of a list to read. */
export interface ListOptions extends SignalOptions {
  /** Default 100, at most 200. */
  limit?: number | undefined;
  cursor?: string | undefined;
}
export const listOptions = signalOptions.extend({
  limit: z.int().min(1).max(200).default(100),
  cursor: z.string().min(1).max(4096).optional(),
});

/** Checks a call's options, and that the call may begin at all. */
export function optionsOf<Output extends SignalOptions>(
  runtime: Runtime,
  schema: z.ZodType<Output>,
  given: unknown,
): Output {
  if (runtime.closing) throw clientClosed();
  const options = parse(schema, given ?? {}, "options");
  runtime.caller.throwIfInterrupted(options.signal);
  // A fleet's calls often share one signal, and Node would call its eleventh listener a leak.
  if (options.signal) setMaxListeners(0, options.signal);
  return options;
}

export const signalOf = (runtime: Runtime, given?: unknown): AbortSignal | undefined =>
  optionsOf(runtime, signalOptions, given).signal;

export const waitOf = (runtime: Runtime, given: unknown): WaitOptions =>
  optionsOf(runtime, waitOptions, given);
