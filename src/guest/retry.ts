import { setTimeout as sleep } from "node:timers/promises";
import type { Call } from "../contract/call.js";
import { AdapterError, BeachsideError } from "../contract/errors.js";

const ATTEMPTS = 5;
const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 2000;
const LONGEST_RETRY_AFTER = 60;

/** Whether the error proves that the request did nothing. */
export function isRefusal(error: unknown): error is BeachsideError {
  return error instanceof BeachsideError && error.effect === "none";
}

/** Whether asking again might go better. */
export function mayPass(error: unknown): boolean {
  return !isRefusal(error) || (error instanceof AdapterError && error.retryable);
}

const retryAfter = (error: unknown): number =>
  (error instanceof BeachsideError && error.retryAfterSeconds) || 0;

/** Waits longer with each attempt, and at least as long as the error asks. */
export function pause(attempt: number, error: unknown, { signal }: Call): Promise<void> {
  const backoff = Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS);
  return sleep(Math.max(backoff, retryAfter(error) * 1000), undefined, { signal });
}

/** For a step that is safe to repeat and changes only scratch files, so its failure has no effect. */
export async function repeatable<T>(step: () => Promise<T>, call: Call): Promise<T> {
  for (let attempt = 0; ; attempt += 1) {
    try {
      return await step();
    } catch (error) {
      if (call.signal.aborted || !mayPass(error)) throw error;
      if (attempt + 1 < ATTEMPTS && retryAfter(error) <= LONGEST_RETRY_AFTER) {
        await pause(attempt, error, call);
        continue;
      }
      if (isRefusal(error) || !(error instanceof BeachsideError)) throw error;
      throw new AdapterError("UNAVAILABLE", error.message, { effect: "none" });
    }
  }
}
