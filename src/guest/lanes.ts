// Keeps bulk off the channel that small calls use. A channel takes several round trips to open, so
// an idle one serves either kind, and there are two only while both kinds are under way.
import { setImmediate } from "node:timers/promises";
import { Lane } from "./lane.js";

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
