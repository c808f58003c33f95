import { BeachsideError } from "../../contract/errors.js";
import { refused } from "../../contract/results.js";
import { hasErrno } from "../../host/index.js";

const SHORTAGES = ["ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "ENOMEM", "EAGAIN"];

/** For a failure on the host that has changed nothing, or has been undone. */
export function refusalFor(action: string, error: unknown): BeachsideError {
  if (error instanceof BeachsideError) return error;
  const { message } = error as Error;
  const isShortage = hasErrno(error, ...SHORTAGES) || message.includes("No space left");
  return refused(isShortage ? "CAPACITY" : "UNAVAILABLE", `Could not ${action}: ${message}`);
}
