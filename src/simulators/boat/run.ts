// One command in a guest, and what Boat keeps of it.
import { EventEmitter } from "node:events";
import { finished } from "node:stream/promises";
import type { GuestProcess } from "../../host/index.js";
import type { Sandbox } from "./sandbox.js";

export const STREAMS = ["stdout", "stderr"] as const;
export type Stream = (typeof STREAMS)[number];

const KEPT_BYTES = 8 * 2 ** 20;
const KILL_AFTER_MS = 5000;

/** The last 8 MiB of a stream. Offsets count from its first byte. */
export class Tail {
  /** How many bytes were ever written. */
  end = 0;
  #chunks: Buffer[] = [];
  #held = 0;

  get truncated(): boolean {
    return this.end > KEPT_BYTES;
  }

  push(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.end += chunk.length;
    this.#held += chunk.length;
    if (this.#held < 2 * KEPT_BYTES) return;
    this.#chunks = [this.from(0)];
    this.#held = KEPT_BYTES;
  }

  from(offset: number): Buffer {
    const length = Math.max(0, Math.min(this.end - offset, KEPT_BYTES));
    return Buffer.concat(this.#chunks).subarray(this.#held - length);
  }
}

export class Run {
  readonly output: Readonly<Record<Stream, Tail>> = { stdout: new Tail(), stderr: new Tail() };
  /** Emits `change` on output and at the end. */
  readonly events = new EventEmitter().setMaxListeners(0);
  /** A background child that holds a stream keeps this waiting, until `terminate`. */
  readonly ended: Promise<void>;
  /** Null while it runs. */
  exitCode: number | null = null;
  readonly #process: GuestProcess;
  #letGo = (): void => {};

  /** Boat hands the string to a bash login shell, with nothing on stdin. */
  static async start(sandbox: Sandbox, command: string, cwd: string | undefined): Promise<Run> {
    return new Run(
      await sandbox.machine.spawn(["bash", "-lc", command], { cwd, env: sandbox.env }),
    );
  }

  private constructor(process: GuestProcess) {
    this.#process = process;
    process.stdin.end();
    const drained = Promise.allSettled(
      STREAMS.map((name) => {
        process[name].on("data", (chunk: Buffer) => {
          this.output[name].push(chunk);
          this.events.emit("change");
        });
        return finished(process[name]);
      }),
    );
    const abandoned = new Promise<void>((resolve) => (this.#letGo = resolve));
    this.ended = Promise.all([process.exited, Promise.race([drained, abandoned])]).then(
      ([code]) => {
        process.release();
        this.exitCode = code;
        this.events.emit("change");
      },
    );
  }

  /** SIGTERM, and SIGKILL 5 seconds later. */
  async terminate(): Promise<void> {
    this.#process.kill("SIGTERM");
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), KILL_AFTER_MS).unref();
    this.#letGo();
    await this.ended;
    clearTimeout(timer);
  }
}
