// Turns a file call's failure into the error that a caller sees.
import { AdapterError, type ErrorCode } from "../../contract/errors.js";
import type { FileChange, Filling } from "../../contract/files.js";
import { refused } from "../../contract/results.js";
import type { Explain } from "../failures.js";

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
  ENOTSUP: ["INVALID_ARGUMENT", "it is not a regular file"],
  ESTALE: ["CONFLICT", "another file took its place while it was being read"],
  EMFILE: ["CAPACITY", "too many files are open in the sandbox"],
  ENFILE: ["CAPACITY", "too many files are open in the sandbox"],
  ENOMEM: ["CAPACITY", "the sandbox is out of memory"],
};

/** Failures that are no errno. */
const OWN: Readonly<Record<string, readonly [ErrorCode, string, reason?: string]>> = {
  mount: [
    "UNSUPPORTED",
    "it is on a volume that cannot rename or link. Use writeFile with { overwrite: true } and no mode",
  ],
  abandoned: [
    "UNAVAILABLE",
    "the sandbox no longer holds what was sent, because it was stopped, out of reach, or had its processes killed. Try again",
  ],
  "no-match": [
    "CONFLICT",
    "it does not hold the text to find. Read it again, and copy the text exactly",
    "no-match",
  ],
  "several-matches": [
    "CONFLICT",
    "it holds the text to find more than once. Add the text around the one that you mean, or pass { all: true }",
    "several-matches",
  ],
  "too-large": [
    "OUTPUT_CAPACITY",
    "it is, or would be, over 64 MiB. Edit it with a command",
    "EFBIG",
  ],
  unsteady: ["CONFLICT", "something else keeps writing it", "EBUSY"],
  "no-inotify": ["UNSUPPORTED", "that needs Linux's inotify, and a Python that has ctypes"],
  watches: [
    "CAPACITY",
    "the sandbox's limit on inotify watches is used up. Close other watches, or exclude large directories such as node_modules",
  ],
  unwatched: ["CONFLICT", "the sandbox has lost the watch", "ESTALE"],
  gitignore: ["OUTPUT_CAPACITY", "its .gitignore is over 256 KiB. Use exclude instead"],
};

/** What a call was doing, and what to suggest for the errnos that have a fix. */
export interface Attempt {
  /** Follows "Cannot". */
  readonly action: string;
  readonly hints?: Readonly<Record<string, string>>;
}

export const named = (path: string): string => JSON.stringify(path);

/** The arms of a shell `case` that turns a tool's message into an errno. */
export const ERRNO_CASES = Object.entries(ERRNOS)
  .flatMap(([name, [, , ...texts]]) => texts.map((text) => `'${text}') echo ${name} ;;`))
  .join("\n");

export function explaining({ action, hints }: Attempt): Explain {
  return ({ reason, partial, entry }) => {
    const isElsewhere = typeof entry === "string" && entry !== "" && !action.includes(named(entry));
    const cannot = `Cannot ${action}${isElsewhere ? `, at ${named(entry)}` : ""}`;
    const own = Object.hasOwn(OWN, reason) && OWN[reason];
    if (own) return refused(own[0], `${cannot}: ${own[1]}.`, { reason: own[2] });
    if (!/^E[A-Z]+$/.test(reason)) return undefined;
    const [code, problem] = ERRNOS[reason] ?? ["INTERNAL", "the sandbox's filesystem failed"];
    const message = `${cannot}: ${problem} (${reason}). ${hints?.[reason] ?? ""}`.trimEnd();
    return new AdapterError(code, message, { effect: partial ? "partial" : "none", reason });
  };
}

/** Explains a failure that was read from its claim, where the original request is not known. */
export const explainRecord = explaining({ action: "make the change" });

export function attemptAt(change: FileChange | Filling): Attempt {
  const path = named(change.path);
  const EEXIST = "Pass { overwrite: true } to replace it.";
  switch (change.kind) {
    case "write": {
      const ENOENT = "Pass { parents: true } to make its directory.";
      return { action: `write ${path}`, hints: { EEXIST, ENOENT } };
    }
    case "unpack":
      return {
        action: `upload a directory to ${path}`,
        hints: { EEXIST, EISDIR: "Remove it first." },
      };
    case "edit":
      return { action: `edit ${path}` };
    case "mkdir": {
      const ENOENT = "Pass { recursive: true } to make its parents.";
      return { action: `make the directory ${path}`, hints: { ENOENT } };
    }
    case "remove": {
      const ENOTEMPTY = "Pass { recursive: true } to remove what it holds.";
      return { action: `remove ${path}`, hints: { ENOTEMPTY } };
    }
    case "copy":
    case "move":
      return { action: `${change.kind} ${named(change.source)} to ${path}`, hints: { EEXIST } };
  }
}
