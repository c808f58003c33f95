// One command from start to exit: its interruptions, its failures and its exit code.
import { once } from "node:events";
import { constants } from "node:os";
import { Exit, explain, failureJson, failureLine, hasCode } from "./failure.js";
import { note } from "./output.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** Under `npx` one Ctrl-C arrives twice: from the terminal, and forwarded by npm. */
const ECHO_MS = 1000;
const HOUR_MS = 3_600_000;

function dieOf(signal: NodeJS.Signals): void {
  // Node ignores SIGPIPE. The others are raised again, so that a shell's loop stops too.
  if (signal === "SIGPIPE") process.exit(128 + constants.signals.SIGPIPE);
  process.removeAllListeners(signal).kill(process.pid, signal);
}

export class Invocation {
  readonly #stop = new AbortController();
  /** Aborts on Ctrl-C, SIGTERM, a hang-up, or output that can no longer be written. */
  readonly signal = this.#stop.signal;
  readonly #json: boolean;
  readonly #failureCode: number;
  #interruption: { readonly by: NodeJS.Signals; readonly at: number } | undefined;
  #isServing = false;

  constructor({ json = false }: { readonly json?: boolean }, failureCode: number = Exit.failure) {
    this.#json = json;
    this.#failureCode = failureCode;
    for (const name of SIGNALS) process.on(name, () => this.#interrupt(name));
    for (const stream of [process.stdout, process.stderr])
      stream.on("error", (error: NodeJS.ErrnoException) => this.#lostOutput(error));
  }

  /** Does the work, reports its failure, and ends the process the way it was asked to end. */
  async run(work: (invocation: this) => Promise<void>): Promise<void> {
    await work(this).catch((error: unknown) => this.fail(error));
    if (this.#interruption) dieOf(this.#interruption.by);
  }

  /** Reports a failure, and lets the rest of the command go on. */
  fail(error: unknown): void {
    const isAbort =
      hasCode(error, "WAIT_ABORTED") || (error as Error | undefined)?.name === "AbortError";
    if (isAbort && this.signal.aborted) return;
    process.exitCode = this.#failureCode;
    process.stderr.write(
      this.#json
        ? `${JSON.stringify({ error: failureJson(error) })}\n`
        : failureLine(explain(error)),
    );
  }

  /** Waits for a signal, which is then the ordinary end of the command. */
  async serve(): Promise<void> {
    this.#isServing = true;
    // What is served may not keep the process alive by itself, and signal handlers never do.
    const alive = setInterval(() => {}, HOUR_MS);
    if (!this.signal.aborted) await once(this.signal, "abort");
    clearInterval(alive);
  }

  #interrupt(by: NodeJS.Signals): void {
    if (this.#isServing) return this.#stop.abort();
    if (!this.#interruption) {
      this.#interruption = { by, at: Date.now() };
      this.#stop.abort();
      if (by === "SIGINT") note(" Cleaning up. Press Ctrl-C again to skip that.");
    } else if (by === "SIGINT" && Date.now() - this.#interruption.at > ECHO_MS) dieOf(by);
  }

  #lostOutput(error: NodeJS.ErrnoException): void {
    if (this.signal.aborted) return;
    this.#stop.abort();
    if (error.code !== "EPIPE")
      return this.fail(new Error(`Cannot write the output: ${error.message}`));
    this.#interruption = { by: "SIGPIPE", at: Date.now() };
    process.exitCode = 128 + constants.signals.SIGPIPE;
  }
}
