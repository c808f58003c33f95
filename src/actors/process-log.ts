// Reads the end of a process's log without attaching as a reader, which could slow the process.
import { BeachsideError } from "../contract/errors.js";
import { execOutput, outputText } from "../contract/decode.js";
import { hideAll } from "./failures.js";
import type { ProcessActor } from "./process.js";

const FIRST_WINDOW_BYTES = 64 * 1024;
const NEWLINE = 0x0a;
const LINES_IN_ERROR = 20;
const LONGEST_TAIL_IN_ERROR = 600;

/** Both streams together, in the order that they were written. */
export async function tailOf(
  process: ProcessActor,
  lines: number,
  signal?: AbortSignal,
): Promise<string> {
  const { start, end } = await process.status(0, signal);
  for (let window = lines === Infinity ? lines : FIRST_WINDOW_BYTES; ; window *= 8) {
    const from = Math.max(start, end - window);
    const pieces: Uint8Array[] = [];
    for (let cursor = from; cursor < end;) {
      const { chunks } = await process.page({ cursor }, signal, 0);
      for (const chunk of chunks) pieces.push(chunk.bytes);
      cursor = chunks.at(-1)?.cursor ?? end;
    }
    const bytes = Buffer.concat(pieces);
    let cut = bytes.length - 1;
    for (let left = lines; left > 0 && cut >= 0; left -= 1)
      cut = cut === 0 ? -1 : bytes.lastIndexOf(NEWLINE, cut - 1);
    if (cut >= 0 || from === start) return outputText(bytes.subarray(cut + 1));
  }
}

/** Rejects when the process ends, with the end of its log. */
export async function failAtExit(
  process: ProcessActor,
  port: number,
  signal: AbortSignal,
): Promise<never> {
  await process.waitFor(["exited", "failed"], signal);
  const { exitCode = null, signal: killedBy = null } = process.last ?? {};
  const tail = await tailOf(process, LINES_IN_ERROR, signal).catch(() => "");
  const [stdout, stderr] = [Buffer.from(tail), Buffer.alloc(0)];
  const output = execOutput({ stdout, stderr, exitCode, signal: killedBy, truncated: false });
  // The log may show the process's or the sandbox's variables, which only their giver can redact.
  const { secrets, sandbox } = process;
  const ending =
    secrets && sandbox.isEnvKnown
      ? `Its log ends:\n${hideAll(tail, [...secrets, ...sandbox.secrets]).slice(-LONGEST_TAIL_IN_ERROR)}`
      : "error.output has the end of its log.";
  const how = exitCode === null ? "vanished" : `exited with code ${exitCode}`;
  const message = `Process ${process.id} ${how} before anything listened on port ${port}. ${ending}`;
  throw new BeachsideError("UNAVAILABLE", message, { effect: "none", output });
}
