// Runs a file call inside a guest, so that it sees what commands see.
import { posix } from "node:path";
import { text } from "node:stream/consumers";
import type { GuestProcess, Machine } from "../../host/index.js";
import { embedded } from "./embedded.generated.js";
import { type Code, type ReplyOf, Status } from "./protocol.js";
import { HOME } from "./vm.js";

const REASONS: readonly (readonly [RegExp, string, keyof typeof Code])[] = [
  [/No such file|nonexistent/, "not_found", "NOT_FOUND"],
  [/Permission denied/, "permission_denied", "PERMISSION_DENIED"],
  [/File exists/, "file_exists", "ALREADY_EXISTS"],
  [/Is a directory/, "is_a_directory", "FAILED_PRECONDITION"],
  [/Not a directory/, "not_a_directory", "FAILED_PRECONDITION"],
  [/Directory not empty/, "directory_not_empty", "FAILED_PRECONDITION"],
  [/Not a regular file/, "not_a_regular_file", "FAILED_PRECONDITION"],
  [/Too many levels/, "symlink_loop", "FAILED_PRECONDITION"],
  [/File name too long/, "name_too_long", "INVALID_ARGUMENT"],
  [/No space left/, "no_space", "RESOURCE_EXHAUSTED"],
  [/Read-only file system/, "read_only", "FAILED_PRECONDITION"],
  [/cross-device/, "cross_device", "FAILED_PRECONDITION"],
];

/** `find`'s letters, as `FsEntryType` numbers them. A missing or looping target has no type. */
const TYPES: Readonly<Record<string, number>> = { N: 0, L: 0, f: 1, d: 2, l: 3 };
const OTHER_TYPE = 4;
const FIELDS = 9;

export type Entry = NonNullable<ReplyOf<"fsStat">["entry"]>;

export interface FileCall {
  readonly child: GuestProcess;
  /** Rejects with the status for its failure. */
  readonly succeeded: Promise<void>;
}

export function pathIn({ home }: Machine, bytes: Uint8Array): string {
  const path = Buffer.from(bytes).toString();
  if (path === "" || path.includes("\0"))
    throw new Status("INVALID_ARGUMENT", "invalid path", "invalid_path");
  // A guest without isolation has no /var/tmp of its own.
  if (home !== HOME && path.startsWith("/var/tmp/"))
    return posix.join(home, "..", path.slice("/var".length));
  return path.startsWith("/") ? path : `${home}/${path}`;
}

export async function startFileCall(guest: Machine, ...args: string[]): Promise<FileCall> {
  const argv = ["/bin/sh", "-c", embedded["fs.sh"], "fs", ...args];
  const child = await guest.spawn(argv, { cwd: "/", env: { LC_ALL: "C" } });
  const succeeded = Promise.all([child.exited, text(child.stderr)]).then(([exitCode, stderr]) => {
    if (exitCode === 0) return;
    const [message = ""] = stderr.split("\n");
    const cause = message.slice(message.lastIndexOf(":") + 1);
    const [, reason, code] = REASONS.find(([pattern]) => pattern.test(cause)) ?? [];
    throw new Status(code ?? "INTERNAL", cause.trim(), reason ?? "io_error");
  });
  // It is awaited only after the output has been read.
  succeeded.catch(() => {});
  return { child, succeeded };
}

/** The entries that a call describes, once it has succeeded. */
export async function entriesOf({ child, succeeded }: FileCall): Promise<Entry[]> {
  const fields = Buffer.concat(await child.stdout.toArray())
    .toString("latin1")
    .split("\0");
  await succeeded;
  return Array.from({ length: Math.floor(fields.length / FIELDS) }, (_, index) => {
    const [path = "", type = "", targetType = "", link = "", size, mode = "", time = "", uid, gid] =
      fields.slice(index * FIELDS, (index + 1) * FIELDS);
    const [seconds, fraction = ""] = time.split(".");
    return {
      path: Buffer.from(path, "latin1"),
      name: Buffer.from(posix.basename(path), "latin1"),
      symlinkTarget: Buffer.from(link, "latin1"),
      type: TYPES[type] ?? OTHER_TYPE,
      targetType: TYPES[targetType] ?? OTHER_TYPE,
      size: Number(size),
      mode: Number.parseInt(mode, 8),
      mtimeNs: `${seconds}${fraction.padEnd(9, "0").slice(0, 9)}`,
      uid: Number(uid),
      gid: Number(gid),
    };
  });
}

export async function fileCall(guest: Machine, ...args: string[]): Promise<Entry[]> {
  const call = await startFileCall(guest, ...args);
  call.child.stdin.end();
  return entriesOf(call);
}
