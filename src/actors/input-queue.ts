import type { BeachsideError } from "../contract/errors.js";
import type { ProcessControl } from "../contract/guest.js";
import type { Caller } from "./caller.js";
import { restate } from "./failures.js";
import { ignore } from "./notify.js";

/** The most that one request writes. */
const PIECE_BYTES = 4 * 1024 * 1024;

interface Entry {
  readonly control: ProcessControl;
  /** Aborted once its caller has stopped waiting. */
  readonly signal: AbortSignal;
  readonly settle: (sent: Promise<void>) => void;
}

const sizeOf = ({ control }: Entry): number =>
  control.kind === "write" ? control.bytes.length : Infinity;

/** Sends a process's input in order. Writes that gather behind one request go together in the next. */
export class InputQueue {
  /** Resolves when everything added so far has been sent or has failed. */
  drained: Promise<void> = Promise.resolve();
  readonly #waiting: Entry[] = [];

  constructor(
    private readonly caller: Caller,
    private readonly send: (control: ProcessControl, signal: AbortSignal) => Promise<void>,
  ) {}

  async add(control: ProcessControl, signal: AbortSignal | undefined): Promise<void> {
    let sent: Promise<void> | undefined;
    const turn = (waiting: AbortSignal): Promise<void> =>
      new Promise((resolve) => {
        this.#waiting.push({ control, signal: waiting, settle: (it) => resolve((sent = it)) });
        if (this.#waiting.length === 1) this.drained = this.drained.then(() => this.#run());
      });
    await this.caller.scoped(signal, turn).catch((error: BeachsideError) => {
      const wasInterrupted = signal?.aborted || this.caller.closed;
      throw sent && wasInterrupted ? restate(error, { effect: "unknown" }) : error;
    });
  }

  async #run(): Promise<void> {
    while (this.#waiting.length > 0) {
      const batch = this.#takeBatch().filter(({ signal }) => !signal.aborted);
      const [first] = batch;
      if (!first) continue;
      const wanted = new AbortController();
      let left = batch.length;
      const sent = this.#deliver(first.control, batch, wanted.signal);
      for (const { signal, settle } of batch) {
        signal.addEventListener("abort", () => (left -= 1) === 0 && wanted.abort());
        settle(sent);
      }
      await sent.catch(ignore);
    }
  }

  #takeBatch(): Entry[] {
    let size = 0;
    const over = this.#waiting.findIndex((entry) => (size += sizeOf(entry)) > PIECE_BYTES);
    return this.#waiting.splice(0, over < 0 ? Infinity : Math.max(over, 1));
  }

  async #deliver(first: ProcessControl, batch: Entry[], signal: AbortSignal): Promise<void> {
    if (first.kind !== "write") return this.send(first, signal);
    const all = Buffer.concat(
      batch.flatMap(({ control }) => (control.kind === "write" ? [control.bytes] : [])),
    );
    let done = 0;
    try {
      do await this.send({ kind: "write", bytes: all.subarray(done, done + PIECE_BYTES) }, signal);
      while ((done += PIECE_BYTES) < all.length);
    } catch (thrown) {
      const error = thrown as BeachsideError;
      if (done === 0 || error.effect !== "none") throw error;
      const message = `${error.message} The first ${done} bytes had been queued.`;
      throw restate(error, { message, effect: "partial" });
    }
  }
}
