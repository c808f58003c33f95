// Programs in a container, on a hijacked connection. The engine cannot kill one.
import type { Socket } from "node:net";
import { addAbortSignal, Duplex } from "node:stream";
import { type Call, type ChannelStream, readJson, refused, unconfirmed } from "../../adapter.js";
import type { Engine } from "./api.js";
import { isRefusal, unprepared } from "./errors.js";
import { identified } from "./wire.js";

const HEAD_BYTES = 8;
const STDOUT = 1;

export const MOST_OUTPUT_BYTES = 32 * 2 ** 20;

export interface Program {
  readonly containerId: string;
  /** Shows in the engine's events, like `args`, so secrets go on standard input. */
  readonly script: string;
  readonly args?: readonly string[];
  readonly asRoot?: boolean;
}

/** Writes go to standard input. Reads give standard output, without the engine's framing. */
export class ExecStream extends Duplex implements ChannelStream {
  readonly #socket: Socket;
  #head = Buffer.alloc(0);
  #payloadLeft = 0;
  #isStdout = false;

  constructor(socket: Socket) {
    super();
    this.#socket = socket.ref();
    socket.on("data", (bytes: Buffer) => this.#receive(bytes));
    // A program may exit with input unread. Its reader judges by the output whether it finished.
    socket.on("error", () => {}).on("end", () => socket.destroy());
    socket.on("close", () => this.push(null));
  }

  ref(): void {
    this.#socket.ref();
  }

  unref(): void {
    this.#socket.unref();
  }

  override _read(): void {
    this.#socket.resume();
  }

  override _write(bytes: Buffer, _encoding: string, done: () => void): void {
    this.#socket.write(bytes, () => done());
  }

  override _final(done: () => void): void {
    this.#socket.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#socket.destroy();
    done(error);
  }

  #receive(arrived: Buffer): void {
    for (let bytes = arrived; bytes.length > 0;) {
      const part = bytes.subarray(0, this.#payloadLeft || HEAD_BYTES - this.#head.length);
      bytes = bytes.subarray(part.length);
      if (this.#payloadLeft > 0) {
        this.#payloadLeft -= part.length;
        if (this.#isStdout && !this.push(part)) this.#socket.pause();
        continue;
      }
      this.#head = Buffer.concat([this.#head, part]);
      if (this.#head.length < HEAD_BYTES) return;
      this.#isStdout = this.#head[0] === STDOUT;
      this.#payloadLeft = this.#head.readUInt32BE(4);
      this.#head = Buffer.alloc(0);
    }
  }
}

export async function start(engine: Engine, program: Program, call: Call): Promise<ExecStream> {
  const { containerId, script, args = [], asRoot } = program;
  const json = {
    Cmd: ["/bin/sh", "-c", script, "sh", ...args],
    User: asRoot ? "0" : undefined,
    WorkingDir: "/",
    AttachStdin: true,
    AttachStdout: true,
    AttachStderr: true,
  };
  try {
    const { Id } = await engine
      .send(`POST /containers/${containerId}/exec`, { body: { json } }, call)
      .then((reply) => readJson(reply, identified))
      .catch(unprepared);
    const mode = { Detach: false, Tty: false };
    return new ExecStream(await engine.hijack(`POST /exec/${Id}/start`, mode, call));
  } catch (error) {
    if (!isRefusal(error, "CONFLICT") && !isRefusal(error, "NOT_FOUND")) throw error;
    throw refused("UNAVAILABLE", `Sandbox ${containerId.slice(0, 12)} is not running.`);
  }
}

/** Gives standard output, which a dropped connection may have cut short. */
export async function run(
  engine: Engine,
  { stdin, seconds = 0, ...program }: Program & { stdin?: Uint8Array | string; seconds?: number },
  call: Call,
): Promise<Buffer> {
  const stream = addAbortSignal(call.signal, await start(engine, program, call));
  const limit = seconds + call.requestSeconds;
  const giveUp = (why: string): unknown =>
    stream.destroy(unconfirmed(`The reply from the container was lost (${why}).`));
  const timer = setTimeout(() => giveUp(`no end after ${limit} s`), limit * 1000);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream.end(stdin) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      if ((size += chunk.length) > MOST_OUTPUT_BYTES) giveUp("it is too long");
    }
    return Buffer.concat(chunks, size);
  } finally {
    clearTimeout(timer);
  }
}

const SUCCEEDED = "\nbeachside: succeeded";

/** Like `run`, for a script that must succeed. This spares the request for its exit code. */
export async function runChecked(
  ...[engine, program, call]: Parameters<typeof run>
): Promise<Buffer> {
  // Left of `&&`, a script's `set -e` would do nothing.
  const script = `(${program.script}\n) 2>&1\n[ $? = 0 ] && printf '${SUCCEEDED}'`;
  const output = await run(engine, { ...program, script }, call);
  if (output.subarray(-SUCCEEDED.length).toString() === SUCCEEDED)
    return output.subarray(0, -SUCCEEDED.length);
  if (output.subarray(-200).includes("No space left"))
    throw refused("CAPACITY", "The container's disk is full.", { reason: "ENOSPC" });
  throw unconfirmed("A script in the container did not finish.");
}
