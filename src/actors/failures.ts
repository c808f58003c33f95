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

export function waitAborted(signal: AbortSignal): WaitAbortedError {
  return new WaitAbortedError("The wait was aborted.", { effect: "none", cause: signal.reason });
}

/** The abort reason when one of our own time limits passes. It reaches the caller unchanged. */
export class StalledError extends BeachsideError {}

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

export function redact(text: string, secrets: readonly string[]): string {
  return secrets
    .map((secret) => secret.trim())
    .filter((secret) => secret.length >= SHORTEST_SECRET && !/^(true|false)$/i.test(secret))
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
    .sort((a, b) => b.length - a.length)
    .reduce(hide, text)
    .slice(0, LONGEST_MESSAGE);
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
  const { effect, reason, retryAfterSeconds } = thrown;
  return new AdapterError(thrown.code, message, {
    effect,
    reason,
    retryAfterSeconds,
    retryable: true,
  });
}

/** A copy of an error with some parts replaced, in the class that its code calls for. */
export function restate(
  error: BeachsideError,
  changes: Partial<ErrorDetails> & { code?: ErrorCode; message?: string },
): BeachsideError {
  const { effect, reason, retryAfterSeconds, reference, outcome, output, cause } = error;
  const { code = error.code, message = error.message, ...changed } = changes;
  const details = {
    effect,
    reason,
    retryAfterSeconds,
    reference,
    outcome,
    output,
    cause,
    ...changed,
  };
  if (code === "WAIT_ABORTED") return new WaitAbortedError(message, details);
  if (code === "NO_EXIT_CODE") return new NoExitCodeError(message, details);
  if (code === "OUTCOME_UNKNOWN" && details.reference) {
    return new OutcomeUnknownError(message, { ...details, reference: details.reference });
  }
  if (code === "UNSUPPORTED" && details.effect === "none" && !details.reason) {
    return new UnsupportedFeatureError(message);
  }
  return new BeachsideError(code, message, details);
}
