import { BeachsideError, type Effect, type ErrorCode } from "../../contract/errors.js";

const CODES: Readonly<Record<string, ErrorCode>> = {
  ENOENT: "NOT_FOUND",
  EACCES: "FORBIDDEN",
  EPERM: "FORBIDDEN",
  EROFS: "FORBIDDEN",
  EEXIST: "CONFLICT",
  ENOSPC: "CAPACITY",
  EDQUOT: "CAPACITY",
};

/** What to throw for a failure of this machine's filesystem. */
export function localError(error: unknown, effect: Effect): BeachsideError {
  if (error instanceof BeachsideError) return error;
  const { code: reason, message } = error as NodeJS.ErrnoException;
  const code = CODES[reason ?? ""] ?? "INVALID_ARGUMENT";
  return new BeachsideError(code, `On the local side: ${message}`, { effect, reason });
}

/** Whether an entry was removed, or replaced by one of another type, since it was listed. */
export function hasVanished(error: unknown): boolean {
  const reason = error instanceof BeachsideError ? error.reason : (error as { code?: string }).code;
  return ["ENOENT", "ENOTDIR", "EISDIR", "ELOOP", "EINVAL"].includes(reason ?? "");
}
