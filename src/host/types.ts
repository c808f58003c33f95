import type { Duplex, Readable, Writable } from "node:stream";
import type { AllowList } from "../contract/allow-list.js";
import type { Variables } from "../contract/values.js";

export type Isolation = "bubblewrap" | "none";
/** `internet` is public addresses only. `unrestricted` is all that the host reaches but its loopback. */
export type Network = "blocked" | "internet" | "unrestricted" | AllowList;
export type MachineStatus = "stopped" | "running" | "frozen";

/** A host directory shown inside a guest. It is made if missing, and given to the guest's user. */
export interface HostMount {
  readonly source: string;
  /** A directory under `source` to show instead. Made if missing; a link on the way is refused. */
  readonly subpath?: string | undefined;
  /** Absolute, as the guest sees it. */
  readonly path: string;
  readonly readOnly?: boolean | undefined;
}

/** `home`, `mounts`, `network`, `hide` and `conceal` take effect only under bubblewrap. */
export interface MachineOptions {
  /** Holds the machine's disk and state. Made on first use. */
  readonly directory: string;
  /** Default `bubblewrap`. */
  readonly isolation?: Isolation | undefined;
  /** Default `/home/user`. Its last part names the user. Only it and `/tmp` are writable. */
  readonly home?: string | undefined;
  readonly mounts?: readonly HostMount[] | undefined;
  /** Given to every program, over `HOME`, `PATH`, `USER` and `LANG`. */
  readonly env?: Variables | undefined;
  /** Default `blocked`. */
  readonly network?: Network | undefined;
  /** Programs that the guest cannot run, such as `python3`. */
  readonly hide?: readonly string[] | undefined;
  /** Host directories to keep from the guest even if they lie inside a system directory. */
  readonly conceal?: readonly string[] | undefined;
  /**
   * A detached machine outlives this process and starts only on `start()`. Any other starts on
   * first use, and stops when this process ends, however it ends.
   */
  readonly detached?: boolean | undefined;
}

export interface SpawnOptions {
  /** Default the home, which a relative one also starts from. A missing one exits with 126. */
  readonly cwd?: string | undefined;
  readonly env?: Variables | undefined;
}

export interface OpenOptions extends SpawnOptions {
  /** Closes the stream at a write that finds the guest frozen. Otherwise the bytes wait for it. */
  readonly closesWhenFrozen?: boolean | undefined;
}

/** A program in a guest, in a process group of its own. */
export interface GuestProcess {
  /** End it, or a program that reads will wait. Writes after the exit are dropped. */
  readonly stdin: Writable;
  /** Start reading both streams at once. They end when background children let go of them too. */
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** The exit code, or 128 plus the signal's number. Never rejects. */
  readonly exited: Promise<number>;
  /** Signals the group. Default `SIGKILL`. */
  kill(signal?: NodeJS.Signals): void;
  /** Closes the streams and lets this process exit. The program runs on. */
  release(): void;
  /** Lets this process exit while the program runs and its streams stay open. */
  unref(): void;
  ref(): void;
}

/** A program's standard input and output as one stream. Destroying it ends the program's input. */
export interface GuestStream extends Duplex, Pick<GuestProcess, "ref" | "unref"> {}

export interface RunOptions extends SpawnOptions {
  readonly stdin?: Uint8Array | string | undefined;
  /** Ends the wait, not the program. */
  readonly signal?: AbortSignal | undefined;
  /** For each stream. More is an error with code `EFBIG`. Default 256 MiB. */
  readonly maxBytes?: number | undefined;
}

export interface WriteOptions {
  /** Makes missing directories. */
  readonly parents?: boolean | undefined;
  /** A new file is readable by its owner alone. */
  readonly secret?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface RunResult {
  readonly exitCode: number;
  readonly stdout: Buffer;
  readonly stderr: Buffer;
}

export type Freezing = "freeze" | "thaw" | "hold";

/** What differs between the kinds of isolation. */
export interface Isolator {
  /** The home as the guest sees it. */
  readonly home: string;
  readonly env: Variables;
  boot(): Promise<void>;
  /** Whether what `boot` started is still there. */
  isAlive(): boolean;
  /** What goes before a command line to run it inside. */
  entrance(): readonly string[];
  /** Starts a function of freeze.sh where it can see the guest's processes. */
  freezer(name: Freezing, ...args: string[]): Promise<GuestProcess>;
  connect(port: number): Promise<Duplex>;
}
