// What boxd's statuses prove. It promises nothing about effects, so only a status that says "no"
// counts as a refusal.
import { AdapterError, type ErrorCode, refused, unconfirmed } from "../../adapter.js";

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

/** The reasons that boxd gives for a path's failure, whatever the status beside them. */
const PATH_FAILURES = new Map<string, readonly [ErrorCode, string]>([
  ["not_found", ["NOT_FOUND", "ENOENT"]],
  ["permission_denied", ["FORBIDDEN", "EACCES"]],
  ["no_space", ["CAPACITY", "ENOSPC"]],
  ["read_only", ["FORBIDDEN", "EROFS"]],
  ["is_a_directory", ["INVALID_ARGUMENT", "EISDIR"]],
  ["not_a_directory", ["INVALID_ARGUMENT", "ENOTDIR"]],
  ["symlink_loop", ["INVALID_ARGUMENT", "ELOOP"]],
  ["name_too_long", ["INVALID_ARGUMENT", "ENAMETOOLONG"]],
]);

/** Only the text tells a quota from a rate limit, or from other bad input. */
function isQuota(status: number, text: string): boolean {
  if (status === Status.invalidArgument) return /quota/i.test(text);
  if (status !== Status.resourceExhausted || /\brate\b|too many requests/i.test(text)) return false;
  return /quota|capacity|limit|maximum/i.test(text);
}

/** `reason` is the `x-boxd-error-reason` trailer, or empty. */
export function failureOf(
  status: number,
  text: string,
  reason: string,
  what: string,
): AdapterError {
  const refusal = `boxd refused to ${what}: ${text}`;
  const ofPath = PATH_FAILURES.get(reason);
  if (ofPath) return refused(ofPath[0], refusal, { reason: ofPath[1] });
  if (reason === "agent_outdated") return refused("UNSUPPORTED", refusal);
  // A machine is `running` a moment before anything in it answers.
  if (status === Status.unavailable && text.startsWith("cannot connect to VM agent"))
    return refused("UNAVAILABLE", refusal, { retryable: true });

  const code = REFUSALS[status];
  if (!code) return unconfirmed(`boxd did not confirm the request to ${what}: ${text}`);
  if (isQuota(status, text)) return refused("CAPACITY", refusal);
  if (code === "UNAUTHENTICATED") return refused(code, `${refusal}. Check the API key.`);
  return refused(code, refusal, { retryable: status === Status.aborted || undefined });
}

export function unsent(what: string, cause: string): AdapterError {
  const message = `The request to ${what} was not sent, because boxd could not be reached (${cause}).`;
  return refused("UNAVAILABLE", message, { retryable: true });
}

export function isRefusal(error: unknown, code: ErrorCode): error is AdapterError {
  return error instanceof AdapterError && error.code === code && error.effect === "none";
}

/** For `catch`, where a missing resource is an answer. */
export function nullIfMissing(error: unknown): null {
  if (isRefusal(error, "NOT_FOUND")) return null;
  throw error;
}
