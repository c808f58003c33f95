// Turns a file script's `error WHY` into the error a caller sees.
import { AdapterError, type ErrorCode } from "../../contract/errors.js";
import { refused, unconfirmed } from "../../contract/results.js";
import { homeUnwritable } from "../command-status.js";
import type { Answer } from "../script.js";

/** For each errno: its code, our words for it, and how C libraries and busybox word it. */
const ERRNOS: Readonly<Record<string, readonly [ErrorCode, string, ...string[]]>> = {
  ENOENT: ["NOT_FOUND", "there is no such file or directory", "No such file or directory"],
  EEXIST: ["CONFLICT", "it already exists", "File exists"],
  EISDIR: ["INVALID_ARGUMENT", "it is a directory", "Is a directory"],
  ENOTDIR: ["INVALID_ARGUMENT", "a file stands where a directory is needed", "Not a directory"],
  ENOTEMPTY: ["CONFLICT", "the directory is not empty", "Directory not empty"],
  EACCES: ["FORBIDDEN", "the guest user lacks permission", "Permission denied"],
  EPERM: ["FORBIDDEN", "that is not permitted", "Operation not permitted"],
  EROFS: ["FORBIDDEN", "the filesystem is read-only", "Read-only file system"],
  ENOSPC: ["CAPACITY", "the sandbox's disk is full", "No space left on device"],
  EDQUOT: ["CAPACITY", "the disk quota is used up", "Disk quota exceeded", "Quota exceeded"],
  EFBIG: ["CAPACITY", "the file is larger than the sandbox allows", "File too large"],
  EBUSY: [
    "CONFLICT",
    "it is in use, perhaps as a mount point",
    "Device or resource busy",
    "Resource busy",
  ],
  EXDEV: ["UNSUPPORTED", "they are on different filesystems. Copy it, then remove it"],
  ELOOP: [
    "INVALID_ARGUMENT",
    "its symbolic links form a loop",
    "Too many levels of symbolic links",
    "Symbolic link loop",
  ],
  ENAMETOOLONG: [
    "INVALID_ARGUMENT",
    "the name is too long",
    "File name too long",
    "Filename too long",
  ],
  EINVAL: ["INVALID_ARGUMENT", "that path cannot be used here", "Invalid argument"],
  ENOTSUP: ["INVALID_ARGUMENT", "it is not a regular file", "special"],
};

/** What a call was doing, and what to suggest for the errnos that have a fix. */
export interface Attempt {
  /** Follows "Cannot". */
  readonly action: string;
  readonly hints?: Readonly<Record<string, string>>;
}

export const OVERWRITE_HINT = { EEXIST: "Pass { overwrite: true } to replace it." };

export const named = (path: string): string => JSON.stringify(path);

function errorFor(said: string, { action, hints }: Attempt): AdapterError {
  const why = said.replace(/ partial$/, "");
  const cannot = `Cannot ${action}`;
  switch (why) {
    case "home":
      return homeUnwritable();
    case "python":
      return refused(
        "UNSUPPORTED",
        `${cannot}: this call needs Python 3.8 or later, and the image has no python3. Install it, or use exec, readFile and writeFile, which need none.`,
      );
    case "mount":
      return refused(
        "UNSUPPORTED",
        `${cannot}: it is on a volume that cannot rename or link. Use writeFile with { overwrite: true } and no mode.`,
      );
    case "EOVERFLOW":
      return refused("OUTPUT_CAPACITY", `${cannot}: ${hints?.EOVERFLOW}`, { reason: "EFBIG" });
  }
  const known = Object.entries(ERRNOS).find(([name, texts]) => name === why || texts.includes(why));
  const reason = known?.[0] ?? (/^E[A-Z]+$/.test(why) ? why : "EIO");
  const [code, problem] = known?.[1] ?? ["INTERNAL", `the sandbox reported "${why}"`];
  const message = `${cannot}: ${problem} (${reason}). ${hints?.[reason] ?? ""}`.trimEnd();
  return new AdapterError(code, message, { effect: why === said ? "none" : "partial", reason });
}

/** Passes on an answer of `ok`, and throws what any other stands for. */
export function expectOk(answer: Answer, attempt: Attempt): Answer {
  const [verdict, ...why] = answer.words;
  if (verdict === "ok") return answer;
  if (verdict === "error") throw errorFor(why.join(" "), attempt);
  throw unconfirmed(`The sandbox left no record of how the call to ${attempt.action} ended.`);
}
