import type { Call } from "./call.js";
import type { BeachsideError } from "./errors.js";
import type { GatePort } from "./gate.js";
import type { FilePort } from "./files.js";
import type { Identity } from "./identity.js";
import type { CapturedOutput } from "./output.js";
import type { Command, OutputStream, TerminalSize, Variables } from "./values.js";

export type { Identity };

/**
 * What can be done inside one running sandbox. `createGuest` builds all of it from a shell.
 * Input arrives validated. Relative paths start at the guest user's home.
 */
export interface Guest {
  readonly claims: ClaimPort;
  readonly commands: CommandPort;
  readonly files: FilePort;
  readonly processes?: ProcessPort;
  /** Whether something accepts connections on the port, waiting up to `holdSeconds` for it. */
  isListening(port: number, holdSeconds: number, call: Call): Promise<boolean>;
  /** Gets ready, so that the next call is as quick as later ones. */
  warm?(call: Call): Promise<void>;
  /** Removes output that has been delivered, so that a snapshot does not hold it. */
  flush?(call: Call): Promise<void>;
  /** What `getOrCreate` needs for `onCreate`. */
  readonly gate?: GatePort;
  /** Closes its connections once their calls have been answered. It can still be used. */
  close?(): void;
}

/** What became of a change. `lost`: it began, and was killed before it left a result. */
export type ClaimStatus =
  | { readonly state: "running" | "barred" | "lost" }
  | { readonly state: "done"; readonly value?: unknown }
  | { readonly state: "failed"; readonly error: BeachsideError };

/** The sandbox's record of each mutation, which it keeps for a day. Both methods are safe to repeat. */
export interface ClaimPort {
  /** For a file change or a process control. Null when it has not arrived. */
  observe(identity: Identity, holdSeconds: number, call: Call): Promise<ClaimStatus | null>;
  /** For any mutation. True if it has not arrived, in which case it now never takes effect. */
  bar(identity: Identity, call: Call): Promise<boolean>;
}

export interface Launch {
  /** 24 hex digits. However often a launch with this id arrives, it runs once. */
  readonly id: string;
  /** Set for a keyed launch, whose output is kept. The same id with another one is `CONFLICT`. */
  readonly fingerprint?: string | undefined;
  readonly command: Command;
  /** One that does not exist is refused with `effect: "none"`. */
  readonly cwd?: string | undefined;
  readonly env: Variables;
}

/** A command that runs to its end and keeps bounded output. */
export interface CommandRequest extends Launch {
  readonly stdin?: Uint8Array | undefined;
  readonly deadlineSeconds: number;
  /** Both streams together. */
  readonly maxOutputBytes: number;
  readonly keep: "start" | "end";
}

/** `exitCode` is null when the deadline killed it, or when it vanished without leaving one. */
export type CommandStatus =
  | { readonly state: "running" }
  | ({ readonly state: "ended"; readonly timedOut: boolean } & CapturedOutput)
  /** It never ran and never will. `start` throws the error instead. */
  | { readonly state: "refused"; readonly error: BeachsideError }
  /** It ran, and its output has since been delivered and removed. */
  | { readonly state: "collected"; readonly exitCode: number | null };

/** Methods that take `holdSeconds` wait up to that long for news, and may come back sooner. */
export interface CommandPort {
  /** Sent once. With `holdSeconds: 0` it returns as soon as the command is launched. */
  start(request: CommandRequest, holdSeconds: number, call: Call): Promise<CommandStatus>;
  /** Null when no such command has arrived. Safe to repeat. */
  observe(id: string, holdSeconds: number, call: Call): Promise<CommandStatus | null>;
  /** Kills its process group, or bars it from starting if it has not arrived. Safe to repeat. */
  cancel(id: string, call: Call): Promise<void>;
}

/** A process or terminal to start. */
export interface ProcessRequest extends Launch {
  /** Bytes are fed to it and then followed by end of input. */
  readonly stdin: "closed" | "pipe" | Uint8Array;
  /** Runs it on a PTY of this size, with all output on `stdout`. */
  readonly terminal?: TerminalSize | undefined;
  readonly deadlineSeconds?: number | undefined;
  /** Its log may be removed soon after it has been read to the end. */
  readonly discardOutput?: boolean | undefined;
}

/** Whether a process still runs, and which output its log holds. */
export interface ProcessStatus {
  /** `lost`: it is gone and left no exit code, as after a stop. */
  readonly state: "running" | "exited" | "lost";
  /** 128 plus the signal's number if one killed it. Null unless `exited`. */
  readonly exitCode: number | null;
  readonly timedOut: boolean;
  /** The oldest cursor still in the log. A cursor counts output bytes of both streams together. */
  readonly start: number;
  /** The cursor after the newest output. Final once the process is not `running`. */
  readonly end: number;
}

/** Where one of a process's readers has got to. */
export interface LogPosition {
  /** Hex digits that tell this reader from the others. */
  readonly reader: string;
  readonly cursor: number;
}

/** One read of a process's output log. */
export interface LogPage {
  /** In order. Each `cursor` is the position after its chunk. */
  readonly chunks: readonly { stream: OutputStream; bytes: Uint8Array; cursor: number }[];
  /** Output between the cursor asked for and the first chunk, or else the end, has been dropped. */
  readonly gap: boolean;
  readonly status: ProcessStatus;
}

/**
 * Processes outlive their client. A reader is attached for 5 seconds after `start` and 30 after each
 * `read` or `attach`; while it is, a full log slows the writer instead of dropping unread output.
 * Controls take effect at most once and settle a lost reply themselves.
 */
export interface ProcessPort {
  /** Sent once. */
  start(request: ProcessRequest, call: Call): Promise<ProcessStatus>;
  /** Waits for the exit. Null when no such process has arrived. */
  status(id: string, holdSeconds: number, call: Call): Promise<ProcessStatus | null>;
  /** A few MiB at most. Waits for output or the exit. Lets the log drop what precedes the cursor. */
  read(id: string, from: LogPosition, holdSeconds: number, call: Call): Promise<LogPage>;
  /** Keeps a reader attached. */
  attach(id: string, at: LogPosition, call: Call): Promise<void>;
  /** Lets a reader go, so that the writer no longer waits for it. */
  release(id: string, reader: string, call: Call): Promise<void>;
  /** Resolves once the bytes are queued, in bounded space, for the process. */
  write(id: string, bytes: Uint8Array, call: Call): Promise<void>;
  /** Ends its input after what is already queued. */
  closeStdin(id: string, call: Call): Promise<void>;
  /** Signals the whole group, or bars it from starting if it has not arrived. Ended is a success. */
  signal(id: string, signal: "SIGTERM" | "SIGKILL", call: Call): Promise<void>;
  /** Sets a terminal's size. */
  resize(id: string, size: TerminalSize, call: Call): Promise<void>;
}
