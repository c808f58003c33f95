import * as z from "zod";
import { hasCode, maybeSent, refusal } from "../../actors/failures.js";
import { InputQueue } from "../../actors/input-queue.js";
import { ignore } from "../../actors/notify.js";
import { OutputReader, TextChunks } from "../../actors/output-reader.js";
import { tailOf } from "../../actors/process-log.js";
import type { ProcessActor } from "../../actors/process.js";
import type { ProcessControl } from "../../contract/guest.js";
import { parse } from "../../contract/parse.js";
import type { ProcessReference } from "../../contract/references.js";
import type { ByteChunk, TextChunk } from "../../contract/reports.js";
import type { ProcessState } from "../../contract/states.js";
import { SIGNAL_NAMES, type SignalName, type TerminalSize } from "../../contract/values.js";
import { optionsOf, signalOf, signalOptions, type SignalOptions } from "../options.js";
import * as schema from "../schemas.js";
import { Stateful, type View } from "../stateful.js";

const input = schema.textOrBytes.refine(
  ({ length }) => length <= 16 * schema.MiB,
  "is over 16 MiB; write it in pieces",
);
const signalName = z.enum(SIGNAL_NAMES);
const size = z.strictObject(schema.terminalSize);

/** How a process or terminal ended. A nonzero exit is an ordinary result. */
export interface ProcessExit {
  /** 128 plus the signal's number if one killed it. */
  readonly exitCode: number;
  /** False if this handle has missed, or will miss, some of the output. */
  readonly outputComplete: boolean;
}

/** What one read said of a process or terminal. */
export interface ProcessInfo {
  readonly state: ProcessState;
  /** Null until it has exited. */
  readonly exitCode: number | null;
}

/** Where a handle starts in the log, and how far it may go. */
interface Reading {
  readonly cursor: number;
  readonly gap: boolean;
  readonly limit: number;
  /** It came from a list. */
  readonly isListed?: boolean;
}

const VERBS = {
  write: "write to",
  closeStdin: "close the stdin of",
  signal: "signal",
  resize: "resize",
};

const logOptions = signalOptions.extend({ tailLines: z.int().positive().optional() });
const actors = new WeakMap<object, ProcessActor>();

/** Undefined for anything but the handle of a process or terminal. */
export const actorOf = (handle: object): ProcessActor | undefined => actors.get(handle);

abstract class Running<Chunk> extends Stateful<ProcessState> {
  readonly id: string;
  readonly #actor: ProcessActor;
  readonly #identity: Pick<ProcessReference, "kind" | "format">;
  readonly #reader: OutputReader;
  readonly #text = new TextChunks();
  readonly #limit: number;
  readonly #holdsLease: boolean;
  #connected = true;
  #leaving: Promise<void> | undefined;
  /** Set while someone iterates `output()`. */
  #consumer: AbortController | undefined;
  readonly #input: InputQueue;

  /** @internal */
  protected constructor(
    actor: ProcessActor,
    reading: Reading,
    identity: Pick<ProcessReference, "kind" | "format">,
  ) {
    super(actor);
    this.id = actor.id;
    this.#actor = actor;
    this.#identity = identity;
    this.#limit = reading.limit;
    this.#reader = new OutputReader(actor, reading.cursor, reading.gap);
    this.#input = new InputQueue(actor.runtime.caller, (control, signal) =>
      actor.control(VERBS[control.kind], control, signal),
    );
    this.#holdsLease = !reading.isListed;
    actor.connect(this.#holdsLease);
    actors.set(this, actor);
  }

  /** True if output was, or may have been, written that this handle will never yield. */
  get outputGap(): boolean {
    return this.#reader.gap;
  }

  /** Plain JSON that reopens it from any process. Save all of it. */
  reference(): ProcessReference {
    const { runtime, id, sandbox } = this.#actor;
    return { ...runtime.origin, ...this.#identity, id, sandboxId: sandbox.id };
  }

  /**
   * Yields its output until it exits or this handle disconnects. One consumer at a time: a later
   * one continues where the last stopped.
   */
  async *output(options?: SignalOptions): AsyncGenerator<Chunk> {
    const signal = this.#signal(options);
    if (!this.#connected) throw this.#actor.refuse("read", "disconnected");
    const taken = "The output already has a consumer. Reopen the process for a second one.";
    if (this.#consumer) throw refusal("CONFLICT", taken);
    const consumer = (this.#consumer = new AbortController());
    const forward = (): void => consumer.abort(signal?.reason);
    const asText = this.#identity.format === "text";
    signal?.addEventListener("abort", forward);
    try {
      this.#checkLimit();
      for await (const chunk of this.#reader.chunks(consumer.signal)) {
        const excess = Math.max(0, chunk.cursor - this.#limit);
        const bytes = chunk.bytes.subarray(0, Math.max(0, chunk.bytes.length - excess));
        yield* (
          asText ? this.#text.decode({ ...chunk, bytes, cursor: chunk.cursor - excess }) : [chunk]
        ) as Chunk[];
        this.#checkLimit();
      }
      if (asText) yield* this.#text.flush(this.#reader.cursor) as Chunk[];
    } catch (error) {
      if (this.#connected || !hasCode(error, "WAIT_ABORTED")) throw error;
    } finally {
      signal?.removeEventListener("abort", forward);
      this.#consumer = undefined;
      if (this.#connected) void this.#reader.release();
    }
  }

  /** Waits for it to exit. A nonzero exit is an ordinary result; a deadline rejects with `TIMEOUT`. */
  async wait(options?: SignalOptions): Promise<ProcessExit> {
    const { exitCode, start, end } = await this.#actor.exit(this.#signal(options));
    const { gap, cursor } = this.#reader;
    return { exitCode, outputComplete: !gap && start <= cursor && end <= this.#limit };
  }

  /** What its log holds now, or the last lines of that, with both streams together. */
  async logs(options?: SignalOptions & { tailLines?: number | undefined }): Promise<string> {
    const { signal, tailLines = Infinity } = optionsOf(this.#actor.runtime, logOptions, options);
    return tailOf(this.#actor, tailLines, signal);
  }

  /** Reads its state from the sandbox. */
  async status(options?: SignalOptions): Promise<ProcessInfo> {
    const { exitCode } = await this.#actor.status(0, this.#signal(options));
    return { state: this.state, exitCode };
  }

  /** Sends input, in the order of the calls. A string goes as UTF-8. */
  async write(data: string | Uint8Array, options?: SignalOptions): Promise<void> {
    const bytes = new Uint8Array(parse(input, data, "input"));
    await this.feed({ kind: "write", bytes }, options);
  }

  /** Signals it and all that it started. It does not wait for an exit. */
  async signal(name: SignalName, options?: SignalOptions): Promise<void> {
    const signal = this.#signal(options);
    const control = { kind: "signal", signal: parse(signalName, name, "signal") } as const;
    if (this.#actor.isOver) return;
    if (!this.#connected) throw this.#actor.refuse(VERBS.signal, "disconnected");
    await this.#actor.control(VERBS.signal, control, signal);
  }

  /** Ends it and all that it started, and waits for that: SIGTERM, then SIGKILL after 5 seconds. */
  async terminate(options?: SignalOptions): Promise<void> {
    await this.#actor.terminate(this.#signal(options));
  }

  /** Disconnects this handle, and leaves it running with its stdin open. `reopen` returns to it. */
  disconnect(options?: SignalOptions): Promise<void> {
    return this.#letGo(options, false);
  }

  /** Like `disconnect`, but first closes a process's stdin. It keeps running. */
  detach(options?: SignalOptions): Promise<void> {
    return this.#letGo(options, this.#identity.kind === "process");
  }

  /** @internal Input and its end must arrive in order. */
  protected async feed(control: ProcessControl, options: unknown): Promise<void> {
    const signal = this.#signal(options);
    if (!this.#connected) throw this.#actor.refuse(VERBS[control.kind], "disconnected");
    await this.#input.add(control, signal);
  }

  /** Pending writes wait as long as the process leaves them unread, and an abort does not drop them. */
  async #letGo(options: unknown, closesStdin: boolean): Promise<void> {
    const { signal } = parse(signalOptions, options ?? {}, "options");
    const { caller } = this.#actor.runtime;
    if (signal) caller.throwIfInterrupted(signal);
    const gone = (this.#leaving ??= this.#leave(closesStdin));
    // An earlier `detach()` may be held up by this handle's own consumer.
    if (!closesStdin) void this.#stopReading();
    await (signal ? caller.scoped(signal, () => gone).catch(maybeSent) : gone);
  }

  async #leave(closesStdin: boolean): Promise<void> {
    if (closesStdin) await this.feed({ kind: "closeStdin" }, undefined).catch(ignore);
    const released = this.#stopReading();
    await this.#input.drained;
    this.#actor.disconnect(this.#holdsLease);
    await released;
  }

  /** Comes before waiting for input, since a process that waits for this reader takes none. */
  async #stopReading(): Promise<void> {
    if (!this.#connected) return;
    this.#connected = false;
    this.#consumer?.abort();
    await this.#reader.release();
  }

  #checkLimit(): void {
    if (this.#reader.cursor <= this.#limit) return;
    throw refusal(
      "OUTPUT_CAPACITY",
      `The process wrote more than ${this.#limit} bytes. Reopen it from a cursor to read on, or start it with output: { mode: "stream" }.`,
    );
  }

  #signal(options: unknown): AbortSignal | undefined {
    return signalOf(this.#actor.runtime, options);
  }
}

export class Process<Chunk = TextChunk> extends Running<Chunk> {
  /** @internal */
  constructor(actor: ProcessActor, reading: Reading, format: "text" | "bytes") {
    super(actor, reading, { kind: "process", format });
  }

  /** Ends its input, after all that was written. */
  async closeStdin(options?: SignalOptions): Promise<void> {
    if (this.state !== "exited") await this.feed({ kind: "closeStdin" }, options);
  }
}

export class Terminal extends Running<ByteChunk> {
  /** @internal */
  constructor(actor: ProcessActor, reading: Reading) {
    super(actor, reading, { kind: "terminal", format: "bytes" });
  }

  /** Changes its size, which the program sees as SIGWINCH. */
  async resize(to: TerminalSize, options?: SignalOptions): Promise<void> {
    const given = parse(size, to, "size");
    await this.feed({ kind: "resize", size: given }, options);
  }
}

/** A command that keeps running, and survives its client. Its chunks hold `text` or `bytes`. */
export interface ProcessHandle<Format extends "text" | "bytes" = "text"> extends View<
  Process<Format extends "text" ? TextChunk : ByteChunk>
> {}

/** A process on a real terminal. All its output comes as bytes on `stdout`. */
export interface TerminalHandle extends View<Terminal> {}
