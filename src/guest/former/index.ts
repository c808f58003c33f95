// Reads the records that Beachside 0.1 made of commands, some of which may still be running.
import * as z from "zod";
import type { Call } from "../../contract/call.js";
import type { CommandQuery, CommandStatus } from "../../contract/guest.js";
import { parseReply } from "../../contract/results.js";
import { errorFor } from "../failures.js";
import { compact, invoke } from "../quote.js";
import { type Answer, BRIEF_SECONDS, holdFor, runScript, runHeld } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { embedded } from "./embedded.generated.js";

const REPORT = compact(embedded["report.sh"]);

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
    signal: null,
    cause: code === "timeout" ? "timeout" : code === "-" ? "lost" : "exit",
    stdout: stdout.bytes,
    stderr: stderr.bytes,
    truncated: !stdout.whole || !stderr.whole,
  };
}

export async function observeFormer(
  transport: GuestTransport,
  { id, formerFingerprints = [] }: CommandQuery,
  holdSeconds: number,
  call: Call,
): Promise<CommandStatus> {
  const hold = holdFor(transport, holdSeconds, call);
  const body = REPORT + invoke("bs_report", id, hold, formerFingerprints.join());
  const answer = await runHeld(transport, body, hold, call);
  const [state = "", code] = answer.words;
  if (state === "running") return { state };
  if (state === "collected")
    return { state, exitCode: exitCodeOf(parseReply(ending, code, "a command")) };
  if (state === "ended") return readEnded(answer, id);
  throw errorFor({ reason: state });
}

export async function cancelFormer(
  transport: GuestTransport,
  id: string,
  call: Call,
): Promise<void> {
  await runScript(transport, REPORT + invoke("bs_cancel", id), BRIEF_SECONDS, call);
}
