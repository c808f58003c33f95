// The options and input that callers write. `schemas.ts` checks them.
import type { Tracer } from "../contract/events.js";
import type { RecoveryReference, VolumeReference } from "../contract/references.js";
import type {
  Command,
  ImageSource,
  Labels,
  MountAccess,
  OutputStream,
  Preserve,
  Resources,
  StoragePolicy,
  TerminalSize,
  Variables,
} from "../contract/values.js";

/** The client's own settings, which are the same for every provider. */
export interface ConnectOptions {
  /** Aborts connecting. It has no effect on the client afterwards. */
  signal?: AbortSignal | undefined;
  /** Awaited before each mutation is sent, and as it progresses. Save the reference to survive a crash. */
  onReference?: ((reference: RecoveryReference) => unknown) | undefined;
  /** How long to look for evidence after a lost reply. Default 30; 0 rejects at once. */
  reconcileSeconds?: number | undefined;
  /** How long a transition may take. Default 300, and 1,800 for captures and image builds. */
  waitSeconds?: number | undefined;
  /** How long a request may go unanswered. Default 60. Setting it also caps how long a command's is held open. */
  requestSeconds?: number | undefined;
  /** Resend a mutation after a passing refusal that proves it had no effect, such as a rate limit. */
  retryRefusals?: boolean | undefined;
  /** Creates and restores beyond these wait their turn. */
  limits?:
    | { concurrentCreates?: number | undefined; createsPerMinute?: number | undefined }
    | undefined;
  /** The default `storage` policy of `destroy()`. */
  cleanup?: { storage?: StoragePolicy | undefined } | undefined;
  /** An OpenTelemetry tracer. Each operation gets a span, with transitions as its events. */
  tracer?: Tracer | undefined;
}

export interface SignalOptions {
  /** Stops the wait, not the work. */
  signal?: AbortSignal | undefined;
}

/** The options of `client.close()`. */
export interface CloseOptions {
  /** Stops waiting for the clean-ups that `onAbort` started. */
  signal?: AbortSignal | undefined;
}

/** The options of any call that may have to poll. */
export interface WaitOptions extends SignalOptions {
  /** A fixed polling interval, from 50 to 60,000. The default backs off from 20 ms to 2 s. */
  pollMs?: number | undefined;
}

export interface KeyedOptions extends WaitOptions {
  /** A repeat with this key, from any process, joins the first call. Other input is a `CONFLICT`. */
  idempotencyKey?: string | undefined;
}

/** The options of a create or a restore. */
export interface CreateOptions extends KeyedOptions {
  /** With `destroy`, a sandbox that appears after the abort is removed. A keyed one is left. */
  onAbort?: "destroy" | undefined;
}

/** The options of `box.destroy()`. */
export interface DestroyOptions extends WaitOptions {
  storage?: StoragePolicy | undefined;
}

/** The options of `box.exec()`. */
export interface ExecOptions extends KeyedOptions {
  /** Gets the output as text while the command runs. A returned promise is awaited. Needs Python 3. */
  onOutput?: ((chunk: { stream: OutputStream; text: string }) => unknown) | undefined;
  /** With `false`, a nonzero exit is a result rather than a `NonzeroExitError`. */
  check?: boolean | undefined;
  /** With `terminate`, an abort also kills the command's process group. */
  onAbort?: "terminate" | undefined;
}

/** A volume at a path. Make one with `volume.at()`. */
export interface MountSpec {
  readonly volume: VolumeReference;
  readonly path: string;
  readonly access: MountAccess;
  readonly subpath?: string | undefined;
}

/** What a snapshot must keep. */
export interface SnapshotRequest {
  /** Defaults to the connection's setting. */
  preserve?: Preserve | undefined;
}

interface SandboxSettings {
  /** Must be the connection's own policy. There is never a fallback. */
  network?: string | undefined;
  /** @deprecated Use `network`. */
  networkPolicy?: string | undefined;
  labels?: Labels | undefined;
  /** Variables for every command. */
  env?: Variables | undefined;
  mounts?: readonly MountSpec[] | undefined;
  resources?: Resources | undefined;
  lifecycle?:
    | {
        lifetimeSeconds?: number | undefined;
        /** Renew while this client lives. It never keeps the process alive. */
        keepAlive?: boolean | undefined;
      }
    | undefined;
}

/** What sandbox to make. The connection's defaults fill in the rest. */
export interface CreateInput extends SandboxSettings {
  /** Defaults to the connection's `image`. */
  environment?: ImageSource | undefined;
  region?: string | undefined;
  /** Refuse, before allocating, a sandbox that could not do this. */
  requirements?: { snapshot?: SnapshotRequest | undefined } | undefined;
}

/** The settings of the sandbox that `snapshot.restore()` makes. */
export interface RestoreInput extends SandboxSettings {
  /** Every restore gives a sandbox whose life is its own, so this always holds. */
  requireIndependentLifecycle?: boolean | undefined;
}

interface LaunchInput {
  /** An array is short for `{ kind: "argv", argv }`. */
  command: Command | readonly string[];
  /** Relative to the guest user's home, which is also the default. */
  cwd?: string | undefined;
  env?: Variables | undefined;
}

/** A command for `box.exec()`, with its input and limits. */
export interface ExecInput extends LaunchInput {
  /** Up to 1 MiB. A string is sent as UTF-8. */
  stdin?: string | Uint8Array | undefined;
  /** The process group is killed after this long. Default 300, at most 7 days. */
  deadlineSeconds?: number | undefined;
  /** Both streams together. Default 1 MiB, at most 16 MiB. */
  maxOutputBytes?: number | undefined;
  /** Which part of longer output is kept. Default `start`. */
  keep?: "start" | "end" | undefined;
}

/** A command for `box.processes.start()`, and how its streams behave. */
export interface ProcessInput<
  Format extends "text" | "bytes" = "text" | "bytes",
> extends LaunchInput {
  stdin?: "closed" | "pipe" | undefined;
  /** Output without a limit. Without it, `output()` gives text and fails past `maxOutputBytes`. */
  output?: { mode: "stream"; format?: Format | undefined } | undefined;
  /** Default 1 MiB, at most 16 MiB. Not with `output`. */
  maxOutputBytes?: number | undefined;
  /** The process group is killed after this long. At most 7 days. */
  deadlineSeconds?: number | undefined;
}

/** A command for `box.terminals.start()`, and the terminal's size. */
export interface TerminalInput extends LaunchInput, TerminalSize {}

export interface ReopenOptions extends SignalOptions {
  /** Replay the log from its start or from a chunk's `cursor`. By default only new output comes. */
  from?: "start" | number | undefined;
}

export interface ListOptions extends SignalOptions {
  /** Default 100, at most 200. */
  limit?: number | undefined;
  cursor?: string | undefined;
}

export interface ReadOptions extends SignalOptions {
  /** Default 1 MiB, at most 16 MiB. */
  maxBytes?: number | undefined;
}

export interface OverwriteOptions extends SignalOptions {
  /** Default false: an existing entry is a `CONFLICT`. */
  overwrite?: boolean | undefined;
}

interface NewFileOptions extends OverwriteOptions {
  /** Permission bits, such as `0o755`. By default an overwritten file keeps its own. */
  mode?: number | undefined;
  /** Make missing parent directories. Default false. */
  parents?: boolean | undefined;
}

export interface WriteOptions extends NewFileOptions, ReadOptions {}

/** The time limits of a streamed upload or download. */
export interface TransferOptions extends SignalOptions {
  /** How long the whole transfer may take. Default one day. */
  timeoutSeconds?: number | undefined;
  /** How long it may go without moving a chunk. Default 300. */
  inactivitySeconds?: number | undefined;
}

export interface WriteStreamOptions extends NewFileOptions, TransferOptions {}

export interface WalkOptions extends SignalOptions {
  /** Default 64, at most 1,024. */
  maxDepth?: number | undefined;
  /** One more is `OUTPUT_CAPACITY`. Default 100,000, at most 1,000,000. */
  maxEntries?: number | undefined;
  /** Exact paths relative to the root, left out with everything under them. */
  exclude?: readonly string[] | undefined;
}
