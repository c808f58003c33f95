// Joins this process's standard streams to a process or a terminal in a sandbox.
import { once } from "node:events";
import { Writable } from "node:stream";
import { finished } from "node:stream/promises";
import type { ProcessHandle, TerminalHandle } from "../index.js";
import { explain, hasCode } from "./failure.js";

type Remote = ProcessHandle<"bytes"> | TerminalHandle;

/** Each write is a request, so input that arrives during one goes out together in the next. */
const BATCH_BYTES = 4 * 1024 * 1024;
/** Undoes what a program that was cut off may have left on: colours, a hidden cursor, paste and mouse modes. */
const RESET_MODES = "\x1b[0m\x1b[?25h\x1b[?2004l\x1b[?1000l\x1b[?1002l\x1b[?1006l\r\n";

async function sendInput(remote: Remote, signal: AbortSignal): Promise<void> {
  const sink = new Writable({
    // Not given to `finished`, which would stop listening for errors while a write may yet fail.
    signal,
    highWaterMark: BATCH_BYTES,
    writev(pieces, done) {
      const bytes = Buffer.concat(pieces.map(({ chunk }) => chunk as Buffer));
      remote.write(bytes, { signal }).then(() => done(), done);
    },
  });
  try {
    // Not `pipeline`: it would destroy stdin, and a terminal's mode could then not be restored.
    await finished(process.stdin.on("error", (error) => sink.destroy(error)).pipe(sink));
    if ("closeStdin" in remote) await remote.closeStdin({ signal });
  } catch (error) {
    // A command may exit, or close its input, without reading all of it.
    if (signal.aborted || hasCode(error, "CONFLICT")) return;
    throw new Error(`The command did not get all of its input. ${explain(error)}`, {
      cause: error,
    });
  } finally {
    process.stdin.unpipe(sink).pause();
    sink.destroy();
  }
}

/** Writes, and waits while the reader is behind. */
export async function show(
  stream: "stdout" | "stderr",
  output: Uint8Array | string,
  signal: AbortSignal,
): Promise<void> {
  if (process[stream].write(output)) return;
  // The invocation deals with an error on the stream, and aborts the signal.
  await once(process[stream], "drain", { signal }).catch(() => signal.throwIfAborted());
}

async function showOutput(remote: Remote, signal: AbortSignal): Promise<number> {
  for await (const { stream, bytes } of remote.output({ signal }))
    await show(stream, bytes, signal);
  const { exitCode, outputComplete } = await remote.wait({ signal });
  if (outputComplete) return exitCode;
  throw new Error(`The command exited with code ${exitCode}, but some of its output was lost.`);
}

/** Passes input and output until it exits, and gives its exit code. */
export async function attach(remote: Remote, interrupted: AbortSignal): Promise<number> {
  const over = new AbortController();
  const signal = AbortSignal.any([interrupted, over.signal]);
  const exit = showOutput(remote, signal);
  try {
    return await Promise.race([exit, sendInput(remote, signal).then(() => exit)]);
  } finally {
    over.abort();
  }
}

export function terminalSize(): { columns: number; rows: number } {
  return { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

/** Like `attach`, but passes on every key, Ctrl-C too, and follows the window's size. */
export async function attachTerminal(
  terminal: TerminalHandle,
  signal: AbortSignal,
): Promise<number> {
  const { stdin, stdout } = process;
  // If the connection is at fault, reading the output reports it.
  const resize = (): void => void terminal.resize(terminalSize()).catch(() => undefined);
  stdin.setRawMode(true);
  stdout.on("resize", resize);
  // The window may have changed while the terminal was starting.
  resize();
  try {
    return await attach(terminal, signal);
  } catch (error) {
    stdout.write(RESET_MODES);
    throw error;
  } finally {
    stdout.off("resize", resize);
    stdin.setRawMode(false);
  }
}
