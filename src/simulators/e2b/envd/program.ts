import { once } from "node:events";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { Variables } from "../../../contract/values.js";
import type { GuestProcess, Machine } from "../../../host/index.js";
import { RpcError } from "./connect.js";

const CHUNK_BYTES = 32 * 1024;
const PID_DIGITS = 10;
/** Prints its pid only after the `cd` has succeeded. */
const LAUNCHER = `cd -- "$0" 2>/dev/null && printf %${PID_DIGITS}d $$ >&2 && unset OLDPWD && exec "$@"`;
const SIGNALS = { SIGNAL_SIGTERM: [15, "terminated"], SIGNAL_SIGKILL: [9, "killed"] } as const;

export interface ProgramConfig {
  readonly cmd: string;
  readonly args: readonly string[];
  readonly envs: Variables;
  readonly cwd?: string | undefined;
}

/** A stream that is attached to a program. */
export interface Reader {
  send(event: object): void;
  /** The program stalls while any of its readers is full. */
  readonly isFull: boolean;
}

/** A process that envd started. It outlives its readers, and what nobody reads is thrown away. */
export class Program {
  readonly pid: number;
  readonly config: ProgramConfig;
  readonly readers = new Set<Reader>();
  /** Its last event, which waits for every holder of its output pipes. */
  readonly ended: Promise<object>;
  hasEnded = false;
  readonly #machine: Machine;
  readonly #process: GuestProcess;
  #signal: keyof typeof SIGNALS | undefined;

  static async start(machine: Machine, config: ProgramConfig, env: Variables): Promise<Program> {
    const { cmd, args, envs, cwd } = config;
    const directory = (cwd || ".").replace(/^~(?=\/|$)/, machine.home);
    const argv = ["/bin/sh", "-c", LAUNCHER, directory, cmd, ...args];
    const process = await machine.spawn(argv, { env: { ...env, ...envs } });
    await once(process.stderr, "readable");
    const pid = Number(process.stderr.read(PID_DIGITS));
    if (pid > 0) return new Program(machine, process, pid, config);
    process.release();
    throw new RpcError("invalid_argument", `cwd '${cwd}' does not exist`);
  }

  private constructor(machine: Machine, process: GuestProcess, pid: number, config: ProgramConfig) {
    this.#machine = machine;
    this.#process = process;
    this.pid = pid;
    this.config = config;
    const pipes = [this.#relay("stdout", process.stdout), this.#relay("stderr", process.stderr)];
    this.ended = Promise.all([process.exited, ...pipes]).then(([code]) => {
      this.hasEnded = true;
      process.release();
      return this.#endOf(code);
    });
  }

  /** Call it once its first reader is attached, and whenever a reader has room again or leaves. */
  flow(): void {
    if ([...this.readers].some(({ isFull }) => isFull)) return;
    this.#process.stdout.resume();
    this.#process.stderr.resume();
  }

  /** Waits while the pipe is full. */
  write(bytes: Buffer): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#process.stdin.write(bytes, (error) =>
        error ? reject(new RpcError("internal", "stdin is not open")) : resolve(),
      );
    });
  }

  closeStdin(): void {
    this.#process.stdin.end();
  }

  /** To this one process, and not to its group. */
  async kill(signal: keyof typeof SIGNALS): Promise<void> {
    if (this.hasEnded || this.#machine.status() !== "running") return;
    this.#signal = signal;
    await this.#machine.run(["/bin/sh", "-c", `kill -${SIGNALS[signal][0]} ${this.pid}`]);
  }

  async #relay(name: string, pipe: Readable): Promise<void> {
    pipe.pause().on("data", (bytes: Buffer) => {
      for (const reader of this.readers) {
        for (let at = 0; at < bytes.length; at += CHUNK_BYTES)
          reader.send({ data: { [name]: bytes.toString("base64", at, at + CHUNK_BYTES) } });
        if (reader.isFull) pipe.pause();
      }
    });
    await finished(pipe).catch(() => {});
  }

  /** Zero values are left out, so a success has no `exitCode`. */
  #endOf(code: number): object {
    const [number, word] = this.#signal ? SIGNALS[this.#signal] : [];
    if (number && code === 128 + number)
      return { exitCode: -1, status: `signal: ${word}`, error: `signal: ${word}` };
    const status = `exit status ${code}`;
    return { exited: true, status, ...(code !== 0 && { exitCode: code, error: status }) };
  }
}
