import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { addAbortSignal, Duplex, PassThrough, type Readable } from "node:stream";
import { refused } from "../contract/results.js";
import type { Variables } from "../contract/values.js";
import { embedded } from "./embedded.generated.js";
import { sendSignal } from "./identity.js";
import { spawnClean } from "./spawn.js";
import type { GuestProcess, GuestStream, RunOptions, RunResult } from "./types.js";

const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

const ERRNO_TEXTS = {
  ENOENT: /No such file|nonexistent/,
  EISDIR: /Is a directory/,
  ENOTDIR: /Not a directory|File exists/,
  EACCES: /Permission denied/,
  EROFS: /Read-only file system/,
  ENOSPC: /No space left/,
};

export function errnoError(code: string, message: string): NodeJS.ErrnoException {
  return Object.assign(new Error(message), { code });
}

/**
 * Turns a program's error message about a path, in the C locale, into an error with an errno name.
 */
export function errorOfComplaint(message: string): NodeJS.ErrnoException {
  const cause = message.slice(message.lastIndexOf(":"));
  const [code = "EIO"] = Object.entries(ERRNO_TEXTS).find(([, text]) => text.test(cause)) ?? [];
  return errnoError(code, message);
}

/** Starts a program behind an isolator's entrance, with exactly these variables. */
export function enter(
  entrance: readonly string[],
  argv: readonly string[],
  cwd: string,
  env: Variables,
): Promise<GuestProcess> {
  const variables = Object.entries(env).filter(([name]) => VARIABLE_NAME.test(name));
  const disguised = variables.map(([name, value], index): [string, string] => [
    `BEACHSIDE_${index}`,
    `${name}=${value}`,
  ]);
  const exports = disguised.map(([name]) => `export "$${name}"; unset ${name}`).join("\n");
  const shell = ["/bin/sh", "-c", embedded["enter.sh"], "sh", cwd, ...argv];
  const passed = { ...Object.fromEntries(disguised), BEACHSIDE_EXPORTS: exports };
  return watchProcess(spawnClean([...entrance, ...shell], passed));
}

/** Takes a child that was just spawned, detached and with three pipes. */
export async function watchProcess(child: ChildProcess): Promise<GuestProcess> {
  const { pid, stdin, stdout, stderr } = child;
  if (pid === undefined || !stdin || !stdout || !stderr) throw (await once(child, "error"))[0];
  stdin.on("error", () => {});
  const exited = new Promise<number>((resolve) => {
    child.once("exit", (code, signal) =>
      resolve(signal ? 128 + constants.signals[signal] : (code ?? 0)),
    );
  });
  // Node discards what nobody is reading when a child exits.
  const kept = (stream: Readable): Readable => {
    const copy = stream.pipe(new PassThrough());
    stream.on("error", () => copy.end());
    return copy.once("close", () => stream.destroy());
  };
  const streams = { stdin, stdout: kept(stdout), stderr: kept(stderr) };
  // The pipes are sockets in Node, and plain streams in Bun.
  const handles = [child, stdin, stdout, stderr] as Partial<Pick<GuestProcess, "ref" | "unref">>[];
  return {
    ...streams,
    exited,
    kill: (signal = "SIGKILL") => void sendSignal(-pid, signal),
    release() {
      for (const stream of Object.values(streams)) stream.destroy();
      child.unref();
    },
    ref: () => handles.forEach((handle) => handle.ref?.()),
    unref: () => handles.forEach((handle) => handle.unref?.()),
  };
}

/** Joins a program's input and output, and drops what it writes to standard error. */
export function joinStreams(program: GuestProcess, isClosed?: () => boolean): GuestStream {
  const { stdin, stdout, stderr } = program;
  const stream = new Duplex({
    read: () => void stdout.resume(),
    write(chunk: Buffer, _encoding, done) {
      if (isClosed?.()) done(refused("UNAVAILABLE", "The guest is frozen."));
      else stdin.write(chunk, () => done());
    },
    final: (done) => void stdin.end(() => done()),
    destroy(error, done) {
      program.release();
      done(error);
    },
  });
  stderr.resume();
  stdout.on("data", (chunk: Buffer) => stream.push(chunk) || stdout.pause());
  stdout.on("end", () => stream.push(null));
  return Object.assign(stream, { ref: () => program.ref(), unref: () => program.unref() });
}

/** Feeds a program its input and gathers its output. */
export async function collect(
  program: GuestProcess,
  { stdin, signal, maxBytes = 256 * 2 ** 20 }: RunOptions = {},
): Promise<RunResult> {
  const read = async (stream: Readable): Promise<Buffer> => {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of (signal
      ? addAbortSignal(signal, stream)
      : stream) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > maxBytes) throw errnoError("EFBIG", `The output is over ${maxBytes} bytes.`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks, size);
  };
  try {
    program.stdin.end(stdin);
    const [stdout, stderr] = await Promise.all([read(program.stdout), read(program.stderr)]);
    return { exitCode: await program.exited, stdout, stderr };
  } finally {
    program.release();
  }
}
