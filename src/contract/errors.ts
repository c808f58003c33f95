import type { ExecOutput, PartialOutput } from "./output.js";
import type {
  ImageReference,
  RecoveryReference,
  SandboxReference,
  SnapshotReference,
  VolumeReference,
} from "./references.js";

/** What went wrong. Later releases may add codes. */
export type ErrorCode =
  | "INVALID_ARGUMENT"
  | "UNSUPPORTED"
  | "UNAVAILABLE"
  | "UNAUTHENTICATED"
  | "FORBIDDEN"
  | "NOT_FOUND"
  | "CONFLICT"
  | "CAPACITY"
  | "RATE_LIMIT"
  | "OUTPUT_CAPACITY"
  | "TIMEOUT"
  | "NONZERO_EXIT"
  | "NO_EXIT_CODE"
  | "OUTCOME_UNKNOWN"
  | "WAIT_ABORTED"
  | "SOURCE_RESTART_FAILED"
  | "CLIENT_CLOSED"
  | "INTERNAL";

/** Whether the failed call changed anything. `none` is reported only with proof. */
export type Effect = "none" | "applied" | "partial" | "unknown";

/** What a failed call is known to have allocated, so that it can be reopened or removed. */
export interface Outcome {
  readonly sandbox?: SandboxReference;
  readonly snapshot?: SnapshotReference;
  readonly volume?: VolumeReference;
  readonly image?: ImageReference;
}

export interface ErrorDetails {
  readonly effect: Effect;
  readonly reason?: string | undefined;
  readonly retryAfterSeconds?: number | undefined;
  readonly reference?: RecoveryReference | undefined;
  readonly outcome?: Outcome | undefined;
  readonly output?: PartialOutput | undefined;
  /**
   * Only ever a value that the caller threw or passed. A provider's error could hold an API key.
   */
  readonly cause?: unknown;
}

/** Every error Beachside throws. Branch on `code` and `effect`, never on the message. */
export class BeachsideError extends Error {
  override readonly name: string = "BeachsideError";
  readonly code: ErrorCode;
  declare readonly effect: Effect;
  /** For file errors, an errno name such as `ENOENT` or `EISDIR`. */
  declare readonly reason?: string;
  /** How long the provider asked callers to wait. */
  declare readonly retryAfterSeconds?: number;
  /** Pass it to `client.recover()` to learn how the call ended. */
  declare readonly reference?: RecoveryReference;
  /** What the call allocated before it failed. */
  declare readonly outcome?: Outcome;
  /** What a command wrote before it ended or was stopped. */
  declare readonly output?: PartialOutput;

  constructor(code: ErrorCode, message: string, { cause, output, ...details }: ErrorDetails) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    const given = Object.entries(details).filter(([, value]) => value !== undefined);
    Object.assign(this, Object.fromEntries(given));
    // Errors get logged, and a command may print a secret: keep its output out of the listing.
    if (output) Object.defineProperty(this, "output", { value: output });
  }
}

/** The adapter cannot give the guarantee that was asked for. Nothing was changed. */
export class UnsupportedFeatureError extends BeachsideError {
  override readonly name = "UnsupportedFeatureError";

  constructor(message: string) {
    super("UNSUPPORTED", message, { effect: "none" });
  }
}

/** A mutation was sent and no evidence of its result turned up. It may have taken effect, or may yet. */
export class OutcomeUnknownError extends BeachsideError {
  override readonly name = "OutcomeUnknownError";
  declare readonly reference: RecoveryReference;

  constructor(message: string, details: ErrorDetails & { reference: RecoveryReference }) {
    super("OUTCOME_UNKNOWN", message, details);
  }
}

/** The caller's signal ended the wait. `reference` is set if a mutation had been prepared. */
export class WaitAbortedError extends BeachsideError {
  override readonly name = "WaitAbortedError";

  constructor(message: string, details: ErrorDetails) {
    super("WAIT_ABORTED", message, details);
  }
}

/** A command ran to its end and exited with a code other than 0. */
export class NonzeroExitError extends BeachsideError {
  override readonly name = "NonzeroExitError";
  declare readonly output: ExecOutput;

  constructor(output: ExecOutput, ranOutOfMemory = false) {
    const how = output.signal
      ? `was killed by ${output.signal}`
      : `exited with code ${output.exitCode}`;
    const why = ranOutOfMemory ? ", because the sandbox ran out of memory" : "";
    super(
      "NONZERO_EXIT",
      `The command ${how}${why}. Read error.output, or pass { check: false } to get the result instead.`,
      { effect: "applied", output },
    );
  }
}

/** A command started, but ended without leaving an exit code. */
export class NoExitCodeError extends BeachsideError {
  override readonly name = "NoExitCodeError";

  constructor(message: string, details: ErrorDetails) {
    super("NO_EXIT_CODE", message, details);
  }
}

/** What an adapter knows about a failure, besides its code and message. */
export interface AdapterErrorDetails extends Pick<
  ErrorDetails,
  "effect" | "reason" | "retryAfterSeconds"
> {
  /** The refusal will pass by itself: a rate limit, no capacity, a transition under way. */
  readonly retryable?: boolean | undefined;
}

/**
 * What an adapter throws. Say `effect: "none"` only when the provider's answer proves it. With any
 * other effect, and for any other thrown value, Beachside looks for evidence before anything else.
 */
export class AdapterError extends BeachsideError {
  override readonly name = "AdapterError";
  readonly retryable: boolean;

  constructor(code: ErrorCode, message: string, { retryable, ...details }: AdapterErrorDetails) {
    super(code, message, details);
    this.retryable = retryable ?? code === "RATE_LIMIT";
  }
}
