// The errors that the actors raise, and the redaction of an adapter's errors.
import {
  AdapterError,
  BeachsideError,
  type ErrorCode,
  type ErrorDetails,
  NoExitCodeError,
  OutcomeUnknownError,
  UnsupportedFeatureError,
  WaitAbortedError,
} from "../contract/errors.js";
import { unconfirmed } from "../contract/results.js";

/** Shorter values, such as `1` or `on`, are no secret, and hiding them would garble messages. */
const SHORTEST_SECRET = 4;
/** A value such as `test` also turns up inside longer words, which are left alone. */
const SHORT_WORD = /^[a-z]{1,7}$/i;
const LONGEST_MESSAGE = 2000;

/** A call that was turned down before anything was sent. */
export function refusal(code: ErrorCode, message: string): BeachsideError {
  return new BeachsideError(code, message, { effect: "none" });
}

export function clientClosed(): BeachsideError {
  return refusal("CLIENT_CLOSED", "The client is closed. Connect again to go on.");
}

/** A recovered operation no longer has its input, and never sends its first request. */
export function neverSent(): never {
  const message = "A recovered operation does not hold its input. Make the call again.";
  throw refusal("UNSUPPORTED", message);
}

/** The abort reason when one of our own time limits passes. It reaches the caller unchanged. */
export class StalledError extends BeachsideError {}

/** An application may abort with another call's error, which says nothing of this call's effect. */
export function interruptionBy({ reason: cause }: AbortSignal): BeachsideError {
  if (cause instanceof StalledError) return cause;
  return new WaitAbortedError("The wait was aborted.", { effect: "none", cause });
}

/** A read that kept failing. Unlike a refusal, it may well work later. */
export class UnansweredError extends BeachsideError {}

export function unanswered(error: BeachsideError): BeachsideError {
  const { code, effect, message, retryAfterSeconds } = error;
  const details = { effect: "none", retryAfterSeconds } as const;
  return new UnansweredError(effect === "none" ? code : "UNAVAILABLE", message, details);
}

/** Handles a failed poll, for a wait that outlasts any outage. */
export function ignoreOutage(error: unknown): void {
  if (!(error instanceof UnansweredError)) throw error;
}

/** Rethrows the failure of a request that may have gone out, where an interruption proves nothing. */
export function maybeSent(error: BeachsideError): never {
  throw isInterruption(error) ? restate(error, { effect: "unknown" }) : error;
}

/** Whether the caller or the client stopped waiting, as opposed to the call going wrong. */
export function isInterruption(error: unknown): boolean {
  return hasCode(error, "WAIT_ABORTED", "CLIENT_CLOSED");
}

export function hasCode(error: unknown, ...codes: readonly ErrorCode[]): error is BeachsideError {
  return error instanceof BeachsideError && codes.includes(error.code);
}

export function isRetryable(error: BeachsideError): boolean {
  return error instanceof AdapterError && error.retryable;
}

function hide(text: string, secret: string): string {
  return text.replaceAll(secret, (_, at: number) => {
    const neighbours = text.charAt(at - 1) + text.charAt(at + secret.length);
    return SHORT_WORD.test(secret) && /[a-z]/i.test(neighbours) ? secret : "[redacted]";
  });
}

/** Each line of a secret is hidden too, since a text may hold only some of them. */
export function hideAll(text: string, secrets: readonly string[]): string {
  return secrets
    .flatMap((secret) => [...new Set([secret, ...secret.split("\n")])])
    .map((secret) => secret.trim())
    .filter((secret) => secret.length >= SHORTEST_SECRET && !/^(true|false)$/i.test(secret))
    .flatMap((secret) => [...new Set([secret, JSON.stringify(secret).slice(1, -1)])])
    .sort((a, b) => b.length - a.length)
    .reduce(hide, text);
}

export function redact(text: string, secrets: readonly string[]): string {
  return hideAll(text, secrets).slice(0, LONGEST_MESSAGE);
}

/** Whatever an adapter threw, as an error that is safe to log. A stray exception proves nothing. */
export function sanitize(thrown: unknown, secrets: readonly string[]): BeachsideError {
  if (isInterruption(thrown)) return thrown as BeachsideError;
  if (!(thrown instanceof BeachsideError)) {
    const text = thrown instanceof Error ? `${thrown.name}: ${thrown.message}` : String(thrown);
    return unconfirmed(`The adapter failed unexpectedly (${redact(text, secrets)}).`);
  }
  const message = redact(thrown.message, secrets);
  if (!isRetryable(thrown)) return restate(thrown, { message, cause: undefined });
  const { code, effect, reason, retryAfterSeconds } = thrown;
  return new AdapterError(code, message, { effect, reason, retryAfterSeconds, retryable: true });
}

/** A copy of an error with some parts replaced, in the class that its code calls for. */
export function restate(
  error: BeachsideError,
  changes: Partial<ErrorDetails> & { code?: ErrorCode; message?: string },
): BeachsideError {
  const { effect, reason, retryAfterSeconds, reference, outcome, output, cause } = error;
  const { code = error.code, message = error.message, ...changed } = changes;
  const kept = { effect, reason, retryAfterSeconds, reference, outcome, output, cause };
  const details = { ...kept, ...changed };
  if (code === "WAIT_ABORTED") return new WaitAbortedError(message, details);
  if (code === "NO_EXIT_CODE") return new NoExitCodeError(message, details);
  if (code === "OUTCOME_UNKNOWN" && details.reference)
    return new OutcomeUnknownError(message, { ...details, reference: details.reference });
  if (code === "UNSUPPORTED" && details.effect === "none" && !details.reason)
    return new UnsupportedFeatureError(message);
  return new BeachsideError(code, message, details);
}
