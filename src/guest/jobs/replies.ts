// Reads what runtime/jobs.py says of a command or a process.
import * as z from "zod";
import type { AdapterError, ErrorCode } from "../../contract/errors.js";
import type { CommandStatus, LogPage } from "../../contract/guest.js";
import { parseReply, refused, unconfirmed } from "../../contract/results.js";
import type { Explain } from "../failures.js";
import { damaged } from "../frames.js";

const count = z.int().nonnegative();

export const endingSchema = z.object({
  cause: z.enum(["exit", "timeout", "cancel", "flood", "memory", "lost"]),
  code: count,
  signal: z.string().transform((name) => (name === "-" ? null : `SIG${name}`)),
});

const reportSchema = z.object({
  state: z.enum(["absent", "barred", "running", "ended"]),
  id: z
    .string()
    .regex(/^[0-9a-f]{24}$/)
    .optional(),
  ending: endingSchema.optional(),
  start: count.default(0),
  end: count.default(0),
  /**
   * Describes the log page at the start of the body. Its runs alternate between the streams,
   * starting with `stream`.
   */
  page: z.object({ cursor: count, stream: z.literal([0, 1]), runs: z.array(count) }).optional(),
  /**
   * The result's full size. Any body after the page is part of the result. Null once it has been
   * removed.
   */
  resultBytes: count.nullable().optional(),
});

export type Ending = z.infer<typeof endingSchema>;
export type Report = z.infer<typeof reportSchema>;

export function reportOf(value: unknown): Report {
  const report = parseReply(reportSchema, value, "a call about a command");
  if ((report.state === "ended") !== (report.ending !== undefined)) throw damaged();
  return report;
}

/** Cuts a page from the start of a body, with no copy, and gives what follows it too. */
export function pageOf(
  { page, state, end }: Report,
  pieces: readonly Buffer[],
  asked: number,
): Omit<LogPage, "status"> & { rest: Buffer[] } {
  const rest = [...pieces];
  if (!page) return { chunks: [], gap: state === "ended" && end > asked, rest };
  if (page.cursor < asked) throw damaged();
  const chunks: LogPage["chunks"][number][] = [];
  let { cursor } = page;
  for (const [turn, run] of page.runs.entries()) {
    const stream = (page.stream + turn) % 2 === 0 ? "stdout" : "stderr";
    for (const last = cursor + run; cursor < last;) {
      const piece = rest.shift();
      if (!piece) throw damaged();
      const bytes = piece.subarray(0, last - cursor);
      if (bytes.length < piece.length) rest.unshift(piece.subarray(bytes.length));
      chunks.push({ stream, bytes, cursor: (cursor += bytes.length) });
    }
  }
  return { chunks, gap: page.cursor > asked, rest };
}

/** `result` is the file that runtime/results.py describes, empty for no output, or null if removed. */
export function endedWith({ cause, code, signal }: Ending, result: Buffer | null): CommandStatus {
  const exitCode = cause === "lost" ? null : code;
  if (!result) return { state: "collected", exitCode };
  const ended = { state: "ended", cause, exitCode, signal } as const;
  if (result.length === 0) return { ...ended, stdout: result, stderr: result, truncated: false };
  const start = result.indexOf("\n") + 1;
  const [, out, err, cut, said = 0] =
    /^(\d+) (\d+) ([01])(?: (\d+))?\n$/.exec(result.toString("latin1", 1, start)) ?? [];
  const middle = start + Number(out);
  const end = middle + Number(err);
  if (end + Number(said) !== result.length) throw damaged();
  const [stdout, stderr] = [result.subarray(start, middle), result.subarray(middle, end)];
  return { ...ended, stdout, stderr, truncated: cut === "1", report: result.subarray(end) };
}

function badDirectory(errno: unknown, cwd: string | undefined): AdapterError {
  const directory = `The working directory${cwd === undefined ? "" : ` ${JSON.stringify(cwd)}`}`;
  const details = { reason: String(errno) };
  if (errno === "ENOENT")
    return refused("NOT_FOUND", `${directory} does not exist. Make it first.`, details);
  if (errno === "EACCES")
    return refused("FORBIDDEN", `${directory} may not be entered by the guest user.`, details);
  return refused("INVALID_ARGUMENT", `${directory} is not a directory.`, details);
}

/** Why a launch was turned away, by the runtime's word for it. */
export const NOT_STARTED: Readonly<Record<string, readonly [ErrorCode, string]>> = {
  "no-user": ["NOT_FOUND", "The sandbox has no such user. Nothing was started."],
  "no-sudo": [
    "UNSUPPORTED",
    "Running as another user needs root, or sudo without a password, and this sandbox gives neither.",
  ],
  long: [
    "INVALID_ARGUMENT",
    "A script for another user is at most 100,000 bytes. Write it to a file and run that.",
  ],
  "no-python": [
    "NOT_FOUND",
    "The sandbox has no Python at that path. Give one on the PATH, or relative to the home.",
  ],
  "name-taken": [
    "CONFLICT",
    "A process of that name is running with another command, directory, env or user. Terminate it first, or use another name.",
  ],
  gone: [
    "NOT_FOUND",
    "The shell or interpreter has ended, by an exit or a stop, and its state is gone. Open another.",
  ],
};

/** The record is one that Beachside 0.1 made of a command. */
export const FORMER = "former";

export const explainJob =
  (cwd?: string): Explain =>
  ({ reason, errno, needs, refused: wasRefused }) => {
    const [code, problem] = NOT_STARTED[reason] ?? [];
    if (code) return refused(code, `${problem}`, { reason });
    if (reason === "no-session")
      return refused("UNSUPPORTED", `That needs ${String(needs)}, which this sandbox lacks.`);
    if (reason === "cwd") return badDirectory(errno, cwd);
    if (reason === FORMER)
      return refused("CONFLICT", "That is a command, not a process.", { reason });
    if (reason === "survivors")
      return unconfirmed("Something that the command started is still alive after SIGKILL.");
    if (!wasRefused) return undefined;
    return refused(
      "CAPACITY",
      `Nothing was started: the sandbox has run out of processes, memory or open files (${reason}).`,
      { reason },
    );
  };
