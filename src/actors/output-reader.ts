import { StringDecoder } from "node:string_decoder";
import type { Call } from "../contract/call.js";
import type { Guest, LogPosition, ProcessPort } from "../contract/guest.js";
import { plainBytes } from "../contract/decode.js";
import type { ByteChunk, TextChunk } from "../contract/reports.js";
import type { OutputStream } from "../contract/values.js";
import { Deadline } from "./backoff.js";
import { randomSubmission } from "./identity.js";
import { ignore } from "./notify.js";
import type { ProcessActor } from "./process.js";
import type { SandboxActor } from "./sandbox.js";

/** Well inside the 30 seconds for which the guest counts a reader as attached. */
const HEARTBEAT_MS = 10_000;

/** Tells the guest about a reader. It wakes no sandbox, and may fail: readers expire anyway. */
async function advise(
  sandbox: SandboxActor,
  work: (port: ProcessPort, call: Call) => Promise<void>,
): Promise<void> {
  if (!sandbox.allows("use")) return;
  const tell = async ({ processes }: Guest, call: Call): Promise<void> =>
    processes && work(processes, call);
  await sandbox.readGuest(tell, { patienceSeconds: 0 }).catch(ignore);
}

/** A slow consumer sends no reads, and must still count as attached. Returns what stops this. */
export function keepAttached(sandbox: SandboxActor, id: string, at: () => LogPosition): () => void {
  const { timers } = sandbox.runtime;
  const attach = (): void => void advise(sandbox, (port, call) => port.attach(id, at(), call));
  const heartbeat = setInterval(attach, HEARTBEAT_MS).unref();
  timers.add(heartbeat);
  return () => {
    clearInterval(heartbeat);
    timers.delete(heartbeat);
  };
}

/** One consumer's place in a process's log. It fetches a page only when the last one is used up. */
export class OutputReader {
  /** Changes after each release, so that a late release cannot detach a later read. */
  #name = randomSubmission();

  constructor(
    private readonly process: ProcessActor,
    public cursor: number,
    /** Some output was dropped before this reader got to it. */
    public gap: boolean,
  ) {}

  /** Ends when the process has ended and all its output has been taken. */
  async *chunks(signal: AbortSignal | undefined): AsyncGenerator<ByteChunk> {
    const { caller } = this.process.runtime;
    const { sandbox, id } = this.process;
    const stopHeartbeat = keepAttached(sandbox, id, () => this.#position);
    // A consumer that has been aborted may never resume this generator.
    signal?.addEventListener("abort", stopHeartbeat);
    try {
      for (;;) {
        const early = new Deadline(0.05);
        const { chunks, gap, status } = await this.process.page(this.#position, signal);
        this.gap ||= gap;
        for (const [index, { stream, bytes, cursor }] of chunks.entries()) {
          caller.throwIfInterrupted(signal);
          this.cursor = cursor;
          yield { stream, bytes: plainBytes(bytes), cursor, ...(gap && index === 0 && { gap }) };
        }
        if (chunks.length === 0 && gap) this.cursor = status.end;
        if (status.state !== "running" && this.cursor >= status.end) return;
        if (chunks.length === 0) await caller.sleep(early.remainingMs, signal);
      }
    } finally {
      stopHeartbeat();
      signal?.removeEventListener("abort", stopHeartbeat);
    }
  }

  /** Stops the writer from waiting for this reader, until it reads again. */
  async release(): Promise<void> {
    const name = this.#name;
    this.#name = randomSubmission();
    const { sandbox, id, isOver } = this.process;
    if (!isOver) await advise(sandbox, (port, call) => port.release(id, name, call));
  }

  get #position(): LogPosition {
    return { reader: this.#name, cursor: this.cursor };
  }
}

/** How many bytes at the end begin a UTF-8 character that is not complete. */
function unfinishedBytes(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back += 1) {
    const leadingOnes = Math.clz32(~((bytes.at(-back) ?? 0) << 24));
    if (leadingOnes !== 1) return leadingOnes > back && leadingOnes <= 4 ? back : 0;
  }
  return 0;
}

/** Decodes each stream on its own, so that a character split between chunks arrives whole. */
export class TextChunks {
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };

  /** The cursor stops short of a character that is held back, so that a replay from it loses nothing. */
  decode({ bytes, cursor, ...chunk }: ByteChunk): TextChunk[] {
    const text = this.#decoders[chunk.stream].write(
      Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
    );
    return text ? [{ ...chunk, text, cursor: cursor - unfinishedBytes(bytes) }] : [];
  }

  flush(cursor: number): TextChunk[] {
    const streams: OutputStream[] = ["stdout", "stderr"];
    return streams
      .map((stream) => ({ stream, text: this.#decoders[stream].end(), cursor }))
      .filter(({ text }) => text);
  }
}
