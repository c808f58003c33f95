// Turns the failures that any call to the helper can meet into errors.
import * as z from "zod";
import { AdapterError } from "../contract/errors.js";
import { refused, unconfirmed } from "../contract/results.js";

export const failureSchema = z.looseObject({
  /** An errno name, or a word of the runtime's own. */
  reason: z.string(),
  partial: z.boolean().optional(),
});

export type Failure = z.infer<typeof failureSchema>;

/** Gives the error for a failure that one kind of call knows about. */
export type Explain = (failure: Failure) => AdapterError | undefined;

/** The image has no Python, and nothing was done. Calls that have a shell fallback catch this. */
export class NoPythonError extends AdapterError {
  constructor() {
    super(
      "UNSUPPORTED",
      "This call needs python3 (3.8 or later) in the sandbox. Install it or use an image that has it. exec, readFile and writeFile work without.",
      { effect: "none" },
    );
  }
}

export function errorFor(failure: Failure, explain?: Explain): AdapterError {
  const { reason } = failure;
  switch (reason) {
    case "conflict":
      return refused(
        "CONFLICT",
        "This idempotencyKey was already used with other input. Repeat the same input, or use another key.",
        { reason },
      );
    case "barred":
      return refused("CONFLICT", "The call was cancelled before it reached the sandbox.", {
        reason,
      });
    case "unwritable":
      return refused(
        "CAPACITY",
        "Nothing was done, because the sandbox has nowhere to record it: its disk and /dev/shm are full or read-only.",
        { reason: "ENOSPC" },
      );
    case "running":
      return unconfirmed("An earlier request for this call is still at work in the sandbox.");
    case "lost":
      return unconfirmed("The call began in the sandbox, and was killed before it left a result.");
    case "bug":
      return internal(`Beachside's helper in the sandbox failed: ${String(failure.what)}.`);
    default:
      return explain?.(failure) ?? internal(`The sandbox reported ${reason}.`, reason);
  }
}

const internal = (message: string, reason?: string): AdapterError =>
  new AdapterError("INTERNAL", message, { effect: "unknown", reason });
