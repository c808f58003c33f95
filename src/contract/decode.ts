// Decodes a command's output as text.
import * as z from "zod";
import type { CapturedOutput, OutputPreview, PartialOutput, TextLimit } from "./output.js";
import { parse } from "./parse.js";

const PREVIEW_BYTES = 16 * 1024;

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
