import type { CommandStatus } from "../contract/guest.js";
import type { ByteChunk } from "../contract/reports.js";
import type { OutputStream } from "../contract/values.js";
import { randomSubmission } from "./identity.js";
import { TextChunks } from "./output-reader.js";

export type OutputListener = (chunk: { stream: OutputStream; text: string }) => unknown;

/** Hands a command's output to `onOutput` as it comes. */
export class LiveOutput {
  position = { reader: randomSubmission(), cursor: 0 };
  /** A listener that throws is not called again, and the command's result is still collected. */
  failure: { cause: unknown } | undefined;
  readonly #text = new TextChunks();
  readonly #delivered = { stdout: 0, stderr: 0 };
  #hasGap = false;

  constructor(private readonly listener: OutputListener) {}

  async take(status: CommandStatus, signal: AbortSignal): Promise<void> {
    const { chunks = [], gap = false } = status.page ?? {};
    this.#hasGap ||= gap && chunks.length > 0;
    for (const chunk of chunks) await this.#deliver(chunk, signal);
    if (status.state !== "ended") return;
    // A command that this call joined, or whose last page was lost, has the rest in its result.
    const { cursor } = this.position;
    if (cursor === 0 || !(status.truncated || this.#hasGap)) {
      for (const stream of ["stdout", "stderr"] as const) {
        const bytes = status[stream].subarray(this.#delivered[stream]);
        await this.#deliver({ stream, bytes, cursor }, signal);
      }
    }
    for (const chunk of this.#text.flush(cursor)) await this.#tell(chunk);
  }

  async #deliver(chunk: ByteChunk, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.position = { ...this.position, cursor: chunk.cursor };
    this.#delivered[chunk.stream] += chunk.bytes.length;
    for (const text of this.#text.decode(chunk)) await this.#tell(text);
  }

  async #tell({ stream, text }: { stream: OutputStream; text: string }): Promise<void> {
    try {
      if (!this.failure) await this.listener({ stream, text });
    } catch (cause) {
      this.failure = { cause };
    }
  }
}
