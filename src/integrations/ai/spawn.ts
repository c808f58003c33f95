import type {
  Experimental_SandboxProcess as SandboxProcess,
  Experimental_SandboxSession as Session,
} from "ai";
import type { ProcessHandle } from "../../api/process/handle.js";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { BeachsideError } from "../../contract/errors.js";
import type { OutputStream } from "../../contract/values.js";
import { shellCommand } from "../shell.js";
import { asAbortReason } from "./abort.js";

export type SpawnOptions = Parameters<Session["spawn"]>[0];
type Job = ProcessHandle<"bytes">;

/** The most that one stream holds unread, and that one write to a process takes. */
const BUFFER_BYTES = 16 * 1024 * 1024;

/** One of a process's two streams. Like a pipe, it makes the writer wait when it is full. */
class Outlet {
  readonly stream: ReadableStream<Uint8Array>;
  /** Gone once the reader has cancelled. */
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  #makeRoom: (() => void) | undefined;

  constructor() {
    this.stream = new ReadableStream<Uint8Array>(
      {
        start: (controller) => void (this.#controller = controller),
        pull: () => this.#makeRoom?.(),
        cancel: () => this.#drop(),
      },
      new ByteLengthQueuingStrategy({ highWaterMark: BUFFER_BYTES }),
    );
  }

  async put(bytes: Uint8Array): Promise<void> {
    this.#controller?.enqueue(bytes);
    if ((this.#controller?.desiredSize ?? 1) <= 0)
      await new Promise<void>((resolve) => (this.#makeRoom = resolve));
  }

  end(): void {
    this.#controller?.close();
  }

  fail(error: unknown): void {
    this.#controller?.error(error);
    this.#drop();
  }

  #drop(): void {
    this.#controller = undefined;
    this.#makeRoom?.();
  }
}

async function pump(
  job: Job,
  outlets: Record<OutputStream, Outlet>,
  signal: AbortSignal | undefined,
): Promise<void> {
  for await (const { stream, bytes, gap } of job.output({ signal })) {
    if (gap) {
      throw new BeachsideError(
        "OUTPUT_CAPACITY",
        "The sandbox dropped some of the process's output before it could be fetched.",
        { effect: "applied" },
      );
    }
    await outlets[stream].put(bytes);
  }
}

function stdinOf(job: Job): WritableStream<Uint8Array> {
  return new WritableStream<Uint8Array>({
    async write(bytes) {
      for (let at = 0; at < bytes.length; at += BUFFER_BYTES)
        await job.write(bytes.subarray(at, at + BUFFER_BYTES));
    },
    close: () => job.closeStdin(),
    abort: () => job.closeStdin(),
  });
}

export async function spawn(
  box: SandboxHandle,
  { command, workingDirectory, env, stdin, abortSignal: signal }: SpawnOptions,
): Promise<SandboxProcess & { stdin?: WritableStream<Uint8Array> }> {
  // Not abortable: a process has to be known before it can be killed.
  const job = await box.processes.start({
    command: shellCommand(command),
    cwd: workingDirectory,
    env,
    stdin: stdin ? "pipe" : "closed",
    output: { mode: "stream", format: "bytes" },
  });
  const outlets = { stdout: new Outlet(), stderr: new Outlet() };
  const fail = (error: unknown): void => {
    for (const outlet of Object.values(outlets)) outlet.fail(asAbortReason(error, signal));
  };

  let killed: Promise<unknown> | undefined;
  const abort = (): void => {
    // A failure is ignored here, as there may be no caller to tell. `kill()` tries again, and
    // reports.
    killed = job.signal("SIGKILL").catch(() => undefined);
    fail(signal?.reason);
  };
  if (signal?.aborted) abort();
  else signal?.addEventListener("abort", abort, { once: true });

  pump(job, outlets, signal).then(() => {
    signal?.removeEventListener("abort", abort);
    for (const outlet of Object.values(outlets)) outlet.end();
  }, fail);

  return {
    stdout: outlets.stdout.stream,
    stderr: outlets.stderr.stream,
    ...(stdin && { stdin: stdinOf(job) }),
    async wait() {
      try {
        return { exitCode: (await job.wait({ signal })).exitCode };
      } catch (error) {
        await killed;
        throw asAbortReason(error, signal);
      }
    },
    kill: () => job.terminate(),
  };
}
