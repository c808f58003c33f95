// Many calls on one open stream.
import type { Call } from "../contract/call.js";
import { BeachsideError } from "../contract/errors.js";
import { unconfirmed } from "../contract/results.js";
import { encodeFrame, type Frame, FrameReader } from "./frames.js";
import type { ChannelStream } from "./transport.js";

/** An open channel can keep a sandbox awake, so it is closed this long after its last call. */
const IDLE_SECONDS = 5;
/** Often enough for a load balancer that drops quiet connections. */
const LONGEST_PING_SECONDS = 15;
/** When a body this long has been written, the stream is moving, so the silence timer restarts. */
const LONG_BODY_BYTES = 256 * 1024;

export interface Message {
  readonly head: object;
  readonly body?: Uint8Array | undefined;
}

/** None of the call was sent on the stream, so it is safe to send as a single request. */
export class UnsentError extends Error {}

const isRefusal = (error: unknown): boolean =>
  error instanceof BeachsideError && error.effect === "none";

interface Waiter {
  resolve(frame: Frame): void;
  reject(error: unknown): void;
}

const NOBODY: Waiter = { resolve() {}, reject() {} };

export class Channel {
  isOpen = true;
  readonly #stream: ChannelStream;
  readonly #reader = new FrameReader();
  readonly #waiters = new Map<number, Waiter>();
  readonly #holds = new Set<() => void>();
  readonly #timer: NodeJS.Timeout;
  readonly #tickSeconds: number;
  #lastId = 0;
  /** Replies still to come, those of abandoned calls too. */
  #owed = 0;
  #requestSeconds: number;
  /** Counted in ticks, so that a stall of this process is not blamed on the sandbox. */
  #silentSeconds = 0;
  #idleSeconds = 0;
  #hasPinged = false;
  #closesWhenIdle = false;

  /** `skip` takes the chunks until it finds where the frames begin, and gives the rest of that one. */
  constructor(
    stream: ChannelStream,
    { requestSeconds }: Call,
    skip?: (chunk: Buffer) => Buffer | undefined,
  ) {
    this.#stream = stream;
    this.#requestSeconds = requestSeconds;
    this.#tickSeconds = Math.min(1, requestSeconds / 4);
    this.#timer = setInterval(() => this.#tick(), this.#tickSeconds * 1000).unref();
    const lost = (): void => this.#end(unconfirmed("The connection to the sandbox was lost."));
    let hasSpoken = false;
    // A provider may turn the channel down only after the first calls have been written to it.
    const failed = (error: unknown): void =>
      !hasSpoken && isRefusal(error) ? this.#end(new UnsentError()) : lost();
    stream.on("error", failed).on("end", lost).on("close", lost);
    stream.on("data", (chunk: Buffer) => {
      hasSpoken = true;
      this.#silentSeconds = 0;
      try {
        const framed = skip ? skip(chunk) : chunk;
        if (!framed) return;
        skip = undefined;
        for (const frame of this.#reader.read(framed)) {
          if (frame.id !== 0) this.#owed -= 1;
          this.#waiters.get(frame.id)?.resolve(frame);
        }
      } catch (error) {
        this.#end(error);
      }
    });
    stream.unref?.();
    if (stream.destroyed) lost();
  }

  get isBusy(): boolean {
    return this.#owed > 0 || this.#holds.size > 0;
  }

  async ask(message: Message, { signal, requestSeconds }: Call): Promise<Frame> {
    signal.throwIfAborted();
    if (!this.isOpen) throw unconfirmed("The connection to the sandbox was lost.");
    const id = (this.#lastId = (this.#lastId % 0xffff_ffff) + 1);
    const waiter = { ...NOBODY };
    const abort = (): void => waiter.reject(signal.reason);
    if (this.#waiters.size === 0) {
      this.#silentSeconds = 0;
      this.#stream.ref?.();
    }
    this.#requestSeconds = requestSeconds;
    this.#owed += 1;
    signal.addEventListener("abort", abort);
    try {
      return await new Promise<Frame>((resolve, reject) => {
        this.#waiters.set(id, Object.assign(waiter, { resolve, reject }));
        this.#send(message, id);
      });
    } finally {
      signal.removeEventListener("abort", abort);
      this.#waiters.delete(id);
      // V8 keeps what a map once held until a full collection, and a waiter leads to its reply.
      Object.assign(waiter, NOBODY);
      this.#idleSeconds = 0;
      if (this.#waiters.size === 0) this.#rest();
    }
  }

  #send({ head, body }: Message, id = 0): void {
    const parts = encodeFrame(id, head, body);
    const isLong = (body?.length ?? 0) >= LONG_BODY_BYTES;
    const [first = Buffer.alloc(0), rest] = isLong ? parts : [Buffer.concat(parts)];
    this.#stream.write(first, (error) => {
      if (isRefusal(error)) this.#waiters.get(id)?.reject(new UnsentError());
    });
    if (rest) this.#stream.write(rest, () => (this.#silentSeconds = 0));
  }

  /** Until the result is called, it is not closed for being idle, and `onEnd` hears if it ends. */
  hold(onEnd: () => void): () => void {
    this.#holds.add(onEnd);
    return () => void this.#holds.delete(onEnd);
  }

  /** Calls that are open get their replies first. */
  close(): void {
    this.#closesWhenIdle = true;
    if (this.#waiters.size === 0) this.#rest();
  }

  #rest(): void {
    if (this.#closesWhenIdle) this.#end(undefined);
    else if (this.isOpen) this.#stream.unref?.();
  }

  #tick(): void {
    if (this.#waiters.size === 0) {
      this.#idleSeconds += this.#tickSeconds;
      if (this.#idleSeconds >= IDLE_SECONDS && this.#holds.size === 0) this.close();
      return;
    }
    if (this.#silentSeconds === 0) this.#hasPinged = false;
    this.#silentSeconds += this.#tickSeconds;
    if (this.#silentSeconds > this.#requestSeconds)
      return this.#end(unconfirmed(`The sandbox was silent for ${this.#requestSeconds} s.`));
    const pingAfter = Math.min(this.#requestSeconds / 4, LONGEST_PING_SECONDS);
    if (this.#hasPinged || this.#silentSeconds < pingAfter) return;
    this.#hasPinged = true;
    this.#send({ head: { name: "ping" } });
  }

  #end(error: unknown): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    clearInterval(this.#timer);
    this.#stream.destroy();
    for (const waiter of this.#waiters.values()) waiter.reject(error);
    for (const onEnd of this.#holds) onEnd();
  }
}
