// Reads the answers of embedded/report.sh.
import * as z from "zod";
import type { AdapterError } from "../contract/errors.js";
import type { CommandStatus } from "../contract/guest.js";
import { parseReply, refused, unconfirmed } from "../contract/results.js";
import type { Answer } from "./script.js";

const count = z.string().regex(/^\d+$/).transform(Number);
const ending = z.union([count, z.enum(["timeout", "-"])]);
const ended = z.object({
  words: z.tuple([
    z.literal("ended"),
    ending,
    z.string(),
    z.enum(["start", "end"]),
    count,
    count,
    count,
    count,
    count,
  ]),
  attachments: z.tuple([z.instanceof(Buffer), z.instanceof(Buffer)]),
});

export function homeUnwritable(): AdapterError {
  return refused(
    "CAPACITY",
    "Nothing was run, because ~/.beachside in the sandbox cannot be written. Its disk is full, or its home is read-only. removeFile() works on a full disk.",
  );
}

const unreadable = (): Error => unconfirmed("The sandbox's answer about a command made no sense.");

function refusalFor([, why, detail]: readonly string[], cwd: string | undefined): AdapterError {
  const directory = `The working directory${cwd === undefined ? "" : ` ${JSON.stringify(cwd)}`}`;
  const reason = { reason: detail };
  switch (why === "cwd" ? detail : why) {
    case "ENOENT":
      return refused("NOT_FOUND", `${directory} does not exist. Make it first.`, reason);
    case "ENOTDIR":
      return refused("INVALID_ARGUMENT", `${directory} is not a directory.`, reason);
    case "EACCES":
      return refused("FORBIDDEN", `${directory} may not be entered by the guest user.`, reason);
    case "tool":
      return refused("UNSUPPORTED", `Commands need \`${detail}\`, which this image lacks.`);
    case "home":
      return homeUnwritable();
    case "cancelled":
      return refused("CONFLICT", "The command was cancelled before it started.");
    case "conflict":
      return refused(
        "CONFLICT",
        "This idempotencyKey was used for a different command. Repeat the same input, or use another key.",
      );
    default:
      throw unreadable();
  }
}

interface Stream {
  /** `share` bytes and room for the leading NUL and the marker, from the end that is kept. */
  readonly window: Buffer;
  readonly size: number;
  readonly share: number;
}

/** Cuts a stream at its marker: what follows was written after the command's exit. */
function trim(
  { window: stored, size, share }: Stream,
  marker: string,
  keep: "start" | "end",
): { bytes: Buffer; whole: boolean } {
  const window = stored.subarray(1);
  const fits = Math.max(size - 1, 0) === share + marker.length;
  if (marker === "" || window.length === 0) return { bytes: window, whole: fits };
  const end = window.indexOf(marker);
  if (end >= 0) return { bytes: window.subarray(0, end), whole: fits || keep === "start" };
  const start = keep === "start" ? 0 : window.length - share;
  return { bytes: window.subarray(start, start + share), whole: false };
}

const exitCodeOf = (code: z.infer<typeof ending>): number | null =>
  typeof code === "number" ? code : null;

function readEnded(answer: Answer, id: string): CommandStatus {
  const { words, attachments } = parseReply(ended, answer, "a command");
  const [, code, , keep, extraBytes, outSize, outShare, errSize, errShare] = words;
  const marker = extraBytes > 1 ? `<end of ${id}>` : "";
  const stdout = trim({ window: attachments[0], size: outSize, share: outShare }, marker, keep);
  const stderr = trim({ window: attachments[1], size: errSize, share: errShare }, marker, keep);
  return {
    state: "ended",
    exitCode: exitCodeOf(code),
    timedOut: code === "timeout",
    stdout: stdout.bytes,
    stderr: stderr.bytes,
    truncated: !stdout.whole || !stderr.whole,
  };
}

/** Whether the answer brought output that no key asks to keep. */
export const isDelivery = ({ words }: Answer): boolean => words[0] === "ended" && words[2] === "-";

/** Null when the sandbox has no record of the command. */
export function readStatus(answer: Answer, id: string, cwd?: string): CommandStatus | null {
  const [state, code] = answer.words;
  switch (state) {
    case "absent":
      return null;
    case "running":
      return { state };
    case "collected":
      return { state, exitCode: exitCodeOf(parseReply(ending, code, "a command")) };
    case "ended":
      return readEnded(answer, id);
    case "refused":
      return { state, error: refusalFor(answer.words, cwd) };
    default:
      throw unreadable();
  }
}
