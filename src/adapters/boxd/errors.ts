// Decides what the SDK's errors prove. boxd promises nothing about effects, so only a status that
// says "no" counts as a refusal.
import * as z from "zod";
import { BeachsideError, type ErrorCode } from "../../contract/errors.js";
import { refused, unconfirmed } from "../../contract/results.js";

const Status = {
  invalidArgument: 3,
  notFound: 5,
  alreadyExists: 6,
  permissionDenied: 7,
  resourceExhausted: 8,
  failedPrecondition: 9,
  aborted: 10,
  unimplemented: 12,
  unavailable: 14,
  unauthenticated: 16,
} as const;

const REFUSALS: Readonly<Record<number, ErrorCode>> = {
  [Status.invalidArgument]: "INVALID_ARGUMENT",
  [Status.notFound]: "NOT_FOUND",
  [Status.alreadyExists]: "CONFLICT",
  [Status.permissionDenied]: "FORBIDDEN",
  [Status.resourceExhausted]: "RATE_LIMIT",
  [Status.failedPrecondition]: "CONFLICT",
  [Status.aborted]: "CONFLICT",
  [Status.unimplemented]: "UNSUPPORTED",
  [Status.unauthenticated]: "UNAUTHENTICATED",
};

const AGENT_UNREACHABLE = "cannot connect to VM agent";
/** grpc-js itself reports these as "resource exhausted", when the request may well have arrived. */
const FROM_GRPC = /message larger than max|bandwidth exhausted|ran out of memory/i;

const sdkError = z.object({
  name: z.string(),
  message: z.string(),
  grpcCode: z.number().optional(),
  reason: z.string().optional(),
  /** An errno name, on most file errors. */
  code: z.string().optional(),
});

/** Only the text tells a quota from a rate limit, or from other bad input. */
function isQuota(status: number, text: string): boolean {
  if (status === Status.invalidArgument) return /quota/i.test(text);
  if (status !== Status.resourceExhausted || /\brate\b|too many requests/i.test(text)) return false;
  return /quota|capacity|limit|maximum/i.test(text);
}

export function classify(thrown: unknown, what: string): BeachsideError {
  if (thrown instanceof BeachsideError) return thrown;
  const error = sdkError.safeParse(thrown).data;
  if (!error) return unconfirmed(`The request to ${what} failed without an error from boxd.`);
  const { name, message, grpcCode: status = -1, reason, code: errno } = error;
  const refusal = `boxd refused to ${what}: ${message}`;

  // A path's failure can have any status, and "not found" there does not mean the machine.
  if (errno?.startsWith("E") && reason) {
    const code = errno === "ENOENT" ? "NOT_FOUND" : "CONFLICT";
    return refused(code, refusal, { reason: errno });
  }
  if (reason === "agent_outdated") return refused("UNSUPPORTED", refusal);
  if (status === Status.unavailable && message.startsWith(AGENT_UNREACHABLE))
    return refused("UNAVAILABLE", refusal, { retryable: true });
  // With no status, it was the exchange of the key for a token that failed.
  if (name === "APIConnectionError" && status === -1)
    return refused("UNAVAILABLE", `Could not ${what}: ${message}`, { retryable: true });

  const code = FROM_GRPC.test(message) ? undefined : REFUSALS[status];
  if (!code) return unconfirmed(`boxd did not confirm the request to ${what}: ${message}`);
  if (isQuota(status, message)) return refused("CAPACITY", refusal);
  if (code === "UNAUTHENTICATED") return refused(code, `${refusal}. Check the API key.`);
  return refused(code, refusal, { retryable: status === Status.aborted || undefined });
}

export function isRefusal(error: unknown, code: ErrorCode): error is BeachsideError {
  return error instanceof BeachsideError && error.code === code && error.effect === "none";
}

/** The machine may be running, but nothing in it answers yet. */
export function isAgentUnreachable(error: unknown): boolean {
  return isRefusal(error, "UNAVAILABLE") && error.message.includes(AGENT_UNREACHABLE);
}

/** For `catch`, where a missing resource is an answer. */
export function nullIfMissing(error: unknown): null {
  if (isRefusal(error, "NOT_FOUND")) return null;
  throw error;
}
