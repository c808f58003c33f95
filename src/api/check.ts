import { hasCode, UnansweredError } from "../actors/failures.js";
import { BeachsideError } from "../contract/errors.js";
import type { CheckResult } from "../contract/reports.js";

/** Runs the checks that a call would run, and reports a refusal instead of throwing it. */
export async function check(checks: () => unknown): Promise<CheckResult> {
  try {
    await checks();
    return { status: "supported" };
  } catch (error) {
    if (!(error instanceof BeachsideError)) throw error;
    const reason = error.message;
    if (error.code === "UNSUPPORTED") return { status: "unsupported", reason };
    if (hasCode(error, "INVALID_ARGUMENT", "WAIT_ABORTED", "CLIENT_CLOSED")) throw error;
    const isUnanswered = (error as unknown) instanceof UnansweredError;
    return { status: isUnanswered ? "unknown" : "unavailable", reason };
  }
}
