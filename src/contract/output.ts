import * as z from "zod";
import { parse } from "./parse.js";

const PREVIEW_BYTES = 16 * 1024;

/** Text for display. `shortened` is about this view only; `truncated` is about the capture. */
export interface OutputPreview {
  readonly text: string;
  readonly shortened: boolean;
}

/** How much to decode: a byte count, or everything (the default). */
export type TextLimit = number | { readonly full: true };

/** The exact bytes a command wrote, and how it ended. */
export interface ExecOutput<ExitCode extends number | null = number> {
  readonly stdout: Uint8Array;
  readonly stderr: Uint8Array;
  /** Null only in the partial output of an error. */
  readonly exitCode: ExitCode;
  /** The signal that killed it, such as `SIGKILL`. Null if it exited, even with code 137. */
  readonly signal: string | null;
  /** True when the command wrote more than `maxOutputBytes`. */
  readonly truncated: boolean;
  /** Standard output as UTF-8. */
  stdoutText(limit?: TextLimit): string;
  /** Standard error as UTF-8. */
  stderrText(limit?: TextLimit): string;
  /** The start of standard output, 16 KiB by default. */
  stdoutPreview(options?: { maxBytes?: number }): OutputPreview;
  /** The start of standard error, 16 KiB by default. */
  stderrPreview(options?: { maxBytes?: number }): OutputPreview;
}

/** What a command had written when its call failed. */
export type PartialOutput = ExecOutput<number | null>;

/** A command's output as an adapter gives it. */
export type CapturedOutput = Pick<
  PartialOutput,
  "stdout" | "stderr" | "exitCode" | "signal" | "truncated"
>;

const textLimit = z.union([z.int().nonnegative(), z.strictObject({ full: z.literal(true) })], {
  error: "expected a whole number of bytes, or { full: true }",
});

/** Decodes output as UTF-8. A byte limit never cuts a character in half. */
export function outputText(bytes: Uint8Array, limit: TextLimit = { full: true }): string {
  const maxBytes = parse(textLimit, limit, "text limit");
  const shown = typeof maxBytes === "number" ? bytes.subarray(0, maxBytes) : bytes;
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  return decoder.decode(shown, { stream: shown.length < bytes.length });
}

function preview(bytes: Uint8Array, maxBytes = PREVIEW_BYTES): OutputPreview {
  return { text: outputText(bytes, maxBytes), shortened: bytes.length > maxBytes };
}

/** A view of the same bytes that compares and prints as a `Uint8Array`, even for a `Buffer`. */
export function plainBytes(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function execOutput(captured: CapturedOutput): PartialOutput {
  const { stdout, stderr, exitCode, signal, truncated } = captured;
  return {
    stdout: plainBytes(stdout),
    stderr: plainBytes(stderr),
    exitCode,
    signal,
    truncated,
    stdoutText: (limit) => outputText(stdout, limit),
    stderrText: (limit) => outputText(stderr, limit),
    stdoutPreview: (options) => preview(stdout, options?.maxBytes),
    stderrPreview: (options) => preview(stderr, options?.maxBytes),
  };
}
