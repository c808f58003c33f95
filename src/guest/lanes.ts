// Keeps bulk off the channel that small calls use. A channel takes several round trips to open, so
// an idle one serves either kind, and there are two only while both kinds are under way.
import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import type { Call } from "../contract/call.js";
import type { Channel } from "./channel.js";

/** How long single requests stand in for a channel that could not be opened. */
const BLOCKED_MS = 30_000;

/** Opens a channel when one is wanted, and again after it has closed. */
export class Lane {
  #channel: Channel | undefined;
  #opening: { done: Promise<void>; controller: AbortController } | undefined;
  #blockedUntil = 0;

  get channel(): Channel | undefined {
    return this.#channel?.isOpen ? this.#channel : undefined;
  }

  get isOpening(): boolean {
    return this.#opening !== undefined;
  }

  get isIdle(): boolean {
    return this.channel?.isBusy === false;
  }

  get isBlocked(): boolean {
    return performance.now() < this.#blockedUntil;
  }

  block(): void {
    this.#blockedUntil = performance.now() + BLOCKED_MS;
  }

  /** Never rejects. The attempt is shared, so it outlives the call that began it. */
  open(connect: (call: Call) => Promise<Channel>, call: Call): Promise<void> {
    if (this.channel) return Promise.resolve();
    if (this.#opening) return this.#opening.done;
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), call.requestSeconds * 1000).unref();
    const attempt = connect({ ...call, signal: controller.signal }).then(
      (channel) => {
        if (controller.signal.aborted) return channel.close();
        this.#channel = channel;
      },
      () => this.block(),
    );
    const done = Promise.race([attempt, once(controller.signal, "abort")]).then(() => {
      if (controller.signal.aborted) this.block();
      clearTimeout(timer);
      this.#opening = undefined;
    });
    this.#opening = { done, controller };
    return done;
  }

  close(): void {
    this.#opening?.controller.abort();
    this.#channel?.close();
  }
}

export class Lanes {
  #small = new Lane();
  #bulk = new Lane();
  #askedIfAlone = 0;
  /** The calls that wait for a channel, each with the lane that is opening one for it. */
  #waiting: Map<() => void, Lane> | undefined;

  get isBlocked(): boolean {
    return this.#small.isBlocked || this.#bulk.isBlocked;
  }

  /** The lane for a call that uses it at once. The lanes change places if that gains it a channel. */
  take(isBulk = false): Lane {
    const [own, other] = isBulk ? [this.#bulk, this.#small] : [this.#small, this.#bulk];
    const isAwaited = (): boolean => [...(this.#waiting?.values() ?? [])].includes(other);
    const gains =
      !own.channel && (other.isIdle || (other.isOpening && !own.isOpening && !isAwaited()));
    if (gains) [this.#small, this.#bulk] = [this.#bulk, this.#small];
    return gains ? other : own;
  }

  /** Whether bulk would get an idle channel, once the calls that were made together have arrived. */
  async isAlone(): Promise<boolean> {
    const turn = ++this.#askedIfAlone;
    await setImmediate();
    return turn === this.#askedIfAlone && (this.#bulk.channel ? this.#bulk : this.#small).isIdle;
  }

  /** Resolves when the lane's opening ends, or sooner if a channel falls idle. */
  async wait(lane: Lane, opening: Promise<void>, signal: AbortSignal): Promise<void> {
    const waiting = (this.#waiting ??= new Map());
    await new Promise<void>((resolve) => {
      const done = (): void => {
        waiting.delete(done);
        resolve(signal.removeEventListener("abort", done));
      };
      waiting.set(done, lane);
      signal.addEventListener("abort", done);
      void opening.then(done);
    });
    signal.throwIfAborted();
  }

  /** A call on this lane has ended. */
  left(lane: Lane): void {
    if (lane.isIdle) for (const wake of this.#waiting?.keys() ?? []) wake();
  }

  close(): void {
    this.#small.close();
    this.#bulk.close();
  }
}
