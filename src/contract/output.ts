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
