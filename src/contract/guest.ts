import type { Call } from "./call.js";
import type { BeachsideError } from "./errors.js";
import type { GatePort } from "./gate.js";
import type { FilePort } from "./files.js";
import type { Identity } from "./identity.js";
import type { CapturedOutput } from "./output.js";
import type { Command, OutputStream, SignalName, TerminalSize, Variables } from "./values.js";
import type { ForwardPort, SandboxMetrics, WatchPort } from "./workspace.js";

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
  readonly watches?: WatchPort;
  readonly forwards?: ForwardPort;
  /** What the sandbox is using now. */
  metrics?(call: Call): Promise<SandboxMetrics>;
  /** Starts the helper and opens its channel, so that the next call waits for neither. */
  warm?(call: Call): Promise<void>;
  /**
   * Keeps the channel open while it is idle, and calls `onLost` if it closes all the same. Gives the
   * function that ends both, or undefined if no channel is open.
   */
  stayWarm?(onLost: () => void): (() => void) | undefined;
  /** Removes output that has been delivered, so that a snapshot does not hold it. */
  readonly flush?: (call: Call) => Promise<void>;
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
  /**
   * Stops a mutation that has not arrived from ever taking effect. False if it has already arrived.
   */
  bar(identity: Identity, call: Call): Promise<boolean>;
}

/** Names a command or process. */
export interface LaunchIdentity extends Identity {
  /** What Beachside 0.1 may have stored as the fingerprint of the same input. */
  readonly formerFingerprints?: readonly string[] | undefined;
}

/** What commands and processes have in common. */
export interface Launch extends LaunchIdentity {
  readonly command: Command;
  /** One that does not exist is refused with `effect: "none"`. */
  readonly cwd?: string | undefined;
  readonly env: Variables;
  /** A name or a number. If the guest cannot become it, nothing is started. */
  readonly user?: string | undefined;
}

/** A process that keeps its state from one run to the next. */
export type SessionKind = "shell" | "interpreter";

/** Which command to ask about, and what to bring of its output. */
export interface CommandQuery extends LaunchIdentity {
  /** Both streams together. */
  readonly maxOutputBytes: number;
  readonly keep: "start" | "end";
  /**
   * Also returns live output from this position. Only a command that was started with `from` has
   * any.
   */
  readonly from?: LogPosition | undefined;
}

/** A command that runs to its end and keeps bounded output. */
export interface CommandRequest extends Launch, CommandQuery {
  readonly stdin?: Uint8Array | undefined;
  /** Time for which the sandbox is suspended does not count. */
  readonly deadlineSeconds: number;
  /** The output need not survive a stop or a snapshot, and is removed after `release`. */
  readonly discardsOutput?: boolean | undefined;
  /** Runs its script in this shell or interpreter. */
  readonly session?: { readonly id: string; readonly kind: SessionKind } | undefined;
  /** Ends it, with the cause `flood`, once it has written more than `maxOutputBytes`. */
  readonly stopsWhenFull?: boolean | undefined;
}

/** Why a command or process ended. `lost`: it vanished and left no exit code, as at a stop. */
export type EndCause = "exit" | "timeout" | "cancel" | "flood" | "memory" | "lost";

/** How far a command has got. It is `running` until a reader has had all of its live output. */
export type CommandStatus = { readonly page?: Omit<LogPage, "status"> | undefined } & (
  | { readonly state: "running" }
  | ({
      readonly state: "ended";
      readonly cause: EndCause;
      /** What an interpreter says of a cell. */ readonly report?: Uint8Array;
    } & CapturedOutput)
  /** It never ran and never will. `start` throws the error instead. */
  | { readonly state: "refused"; readonly error: BeachsideError }
  /** It ran, and its output has since been delivered and removed. */
  | { readonly state: "collected"; readonly exitCode: number | null }
);

/**
 * All methods are safe to repeat. Those that take `holdSeconds` wait up to that long for news, and
 * may come back sooner.
 */
export interface CommandPort {
  /** With `holdSeconds: 0` it returns as soon as the command is launched. */
  start(request: CommandRequest, holdSeconds: number, call: Call): Promise<CommandStatus>;
  /** Null when no such command has arrived. */
  observe(query: CommandQuery, holdSeconds: number, call: Call): Promise<CommandStatus | null>;
  /**
   * Ends the command and its descendants, and confirms that. A command that has not arrived is
   * barred.
   */
  cancel(id: string, call: Call): Promise<void>;
  /** Says that its output has been delivered, so that a later call can remove it. */
  release?(id: string): void;
  /** Ends every command and process in the sandbox, and all that they started. */
  endAll?(call: Call): Promise<void>;
}

/** A process or terminal to start. */
export interface ProcessRequest extends Launch {
  /** Bytes are fed to it and then followed by end of input. */
  readonly stdin: "closed" | "pipe" | Uint8Array;
  /**
   * If a process of this name is running, none is started. If its command differs, that is
   * `CONFLICT`.
   */
  readonly name?: string | undefined;
  /** Starts a session. For an interpreter, the command is the Python to use. */
  readonly session?: SessionKind | undefined;
  /** Runs it on a PTY of this size, with all output on `stdout`. */
  readonly terminal?: TerminalSize | undefined;
  readonly deadlineSeconds?: number | undefined;
}

/** Whether a process still runs, and which output its log holds. */
export interface ProcessStatus {
  /** Set when a named start found this process running, and so started none. */
  readonly id?: string | undefined;
  /** `lost`: it is gone and left no exit code, as after a stop. */
  readonly state: "running" | "exited" | "lost";
  /** 128 plus the signal's number if one killed it. Null unless `exited`. */
  readonly exitCode: number | null;
  /** The signal that killed it, such as `SIGKILL`. */
  readonly signal: string | null;
  readonly timedOut: boolean;
  /** The oldest cursor still in the log. A cursor counts output bytes of both streams together. */
  readonly start: number;
  /** The cursor after the newest output. Final once the process is not `running`. */
  readonly end: number;
}

/** Where one of a process's readers has got to. */
export interface LogPosition {
  /** Hex digits that tell this reader from the others. Without them, the writer waits for nobody. */
  readonly reader?: string | undefined;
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

/** One of a sandbox's processes. */
export interface ProcessEntry {
  readonly id: string;
  readonly name?: string | undefined;
  /** As a line for people to read, cut to 1,000 characters. */
  readonly command: string;
  readonly status: ProcessStatus;
}

/** Something done to a running process. */
export type ProcessControl =
  /** Done once the bytes are queued, in bounded space. At most 4 MiB. */
  | { readonly kind: "write"; readonly bytes: Uint8Array }
  /** Ends its input after what is already queued. */
  | { readonly kind: "closeStdin" }
  /** Sent to the process and its descendants. It is not an error if the process has ended. */
  | { readonly kind: "signal"; readonly signal: SignalName }
  | { readonly kind: "resize"; readonly size: TerminalSize };

/**
 * Processes outlive their client. A reader is attached for 5 seconds after `start` and 30 after each
 * `read` or `attach`; while it is, a full log slows the writer instead of dropping unread output.
 * All methods are safe to repeat.
 */
export interface ProcessPort {
  /** Starts it, once however often the request arrives. */
  start(request: ProcessRequest, call: Call): Promise<ProcessStatus>;
  /** Waits for the exit. Null when no such process has arrived. */
  status(process: LaunchIdentity, holdSeconds: number, call: Call): Promise<ProcessStatus | null>;
  /** The newest thousand, oldest first. Terminals and sessions are left out. */
  list(call: Call): Promise<ProcessEntry[]>;
  /** A few MiB at most. Waits for output or the exit. Lets the log drop what precedes the cursor. */
  read(id: string, from: LogPosition, holdSeconds: number, call: Call): Promise<LogPage>;
  /** Keeps a reader attached, of a process or of a command's live output. */
  attach(id: string, at: LogPosition, call: Call): Promise<void>;
  /** Lets a reader go, so that the writer no longer waits for it. */
  release(id: string, reader: string, call: Call): Promise<void>;
  /** False if the input queue stayed full for a while. Nothing was then done, so ask again. */
  control(id: string, identity: Identity, control: ProcessControl, call: Call): Promise<boolean>;
  /**
   * Sends SIGTERM, then SIGKILL, to the process and its descendants, and confirms that they have
   * ended. A start that has not arrived is barred. It is refused if `identity` has been barred.
   * Once they have ended, that identity's claim is done with the value `true`.
   */
  terminate(id: string, identity: Identity, call: Call): Promise<ProcessStatus>;
}
