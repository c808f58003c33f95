// What the tools say to a model. Every reply is bounded, and one that was cut says so.
import type { CallToolResult } from "@modelcontextprotocol/server";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { BeachsideError } from "../../contract/errors.js";
import type { ExecOutput } from "../../contract/output.js";
import type { DirectoryEntry } from "../../contract/values.js";

export const REPLY_BYTES = 32 * 1024;

const MARKS = { file: "", directory: "/", symlink: "@", other: "" } as const;

/** Each text is a block of its own, so that a note is never taken for part of a file. */
export function say(...texts: string[]): CallToolResult {
  return { content: texts.map((text) => ({ type: "text", text })) };
}

export function streamsOf(output: ExecOutput<number | null>): string[] {
  const streams = { stdout: output.stdoutText(), stderr: output.stderrText() };
  const texts = Object.entries(streams).flatMap(([name, text]) =>
    text ? `${name}:\n${text}` : [],
  );
  if (output.truncated)
    texts.push("[Cut: only the last 32 KiB are shown. Send the output to a file to read it all.]");
  return texts;
}

export function endOf(log: string): string[] {
  const bytes = Buffer.from(log);
  if (bytes.length <= REPLY_BYTES) return [log || "[No output yet.]"];
  return [bytes.subarray(-REPLY_BYTES).toString(), "[Cut: only the last 32 KiB are shown.]"];
}

export function failure(error: unknown): CallToolResult {
  if (!(error instanceof BeachsideError)) throw error;
  const { code, effect, output } = error;
  // The library's advice after a timeout names options and calls that a model does not have.
  const advice = output
    ? "Pass a larger deadlineSeconds, or use start_process."
    : "Read process_logs, and call this again.";
  const message =
    code === "TIMEOUT"
      ? `${error.message.split(". ")[0]?.replace(/\.$/, "")}. ${advice}`
      : error.message;
  const texts = [`${code}: ${message}`, ...(output ? streamsOf(output) : [])];
  if (effect === "unknown") texts.push("It may have taken effect. Check before you repeat it.");
  return { ...say(...texts), isError: true };
}

export function listing(entries: readonly DirectoryEntry[]): CallToolResult {
  let size = 0;
  const shown = entries
    .map(({ name, type }) => name + MARKS[type])
    .filter((line) => (size += Buffer.byteLength(line) + 1) <= REPLY_BYTES);
  if (entries.length === 0) return say("[The directory is empty.]");
  if (shown.length === entries.length) return say(shown.join("\n"));
  return say(
    shown.join("\n"),
    `[Cut: only the first ${shown.length} entries are shown. Use run_command with find for others.]`,
  );
}

/** Leaves out a character that the cut has split, so that the next page begins with it. */
function textOf(bytes: Uint8Array, isCut: boolean): string {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  try {
    return decoder.decode(bytes, { stream: isCut });
  } catch {
    throw new BeachsideError(
      "INVALID_ARGUMENT",
      'The file is not UTF-8 text from this offset. Pass encoding "base64" to get its bytes.',
      { effect: "none" },
    );
  }
}

export async function filePage(
  box: SandboxHandle,
  { path, offset, encoding }: { path: string; offset: number; encoding: "utf8" | "base64" },
  signal: AbortSignal,
): Promise<CallToolResult> {
  const size = encoding === "base64" ? (REPLY_BYTES / 4) * 3 : REPLY_BYTES;
  // One more byte shows whether the file goes on.
  const read = await box.readFile(path, { offset, length: size + 1, signal });
  if (read.length === 0)
    return say(`[Nothing to read: the file ends at or before byte ${offset}.]`);

  const [bytes, isCut] = [Buffer.from(read.subarray(0, size)), read.length > size];
  const text = encoding === "base64" ? bytes.toString("base64") : textOf(bytes, isCut);
  if (!isCut) return say(text);
  const next = offset + Buffer.byteLength(text, encoding);
  return say(text, `[Cut: the file goes on. Call read_file with offset ${next} for more.]`);
}
