import type { Caller } from "./caller.js";
import { isInterruption } from "./failures.js";
import { ignore } from "./notify.js";
import type { Operation } from "./operation.js";
import type { Submission } from "./plan.js";

/** Checks and plans a call, and gives the operation that has not begun yet. */
export type Prepare<Result> = (signal: AbortSignal) => Promise<Operation<Result>>;

/** What decides whether a call may share the request of the one ahead of it. */
export interface Arrival extends Omit<Submission, "submission"> {
  /** Equal for equal calls. */
  readonly key: string;
  /** Its result is of one moment, so an equal call that has already begun cannot serve. */
  readonly momentary?: boolean;
}

interface Turn {
  /** Undefined when it shares with nobody. */
  readonly key: string | undefined;
  readonly abandon: AbortController;
  readonly begun: Promise<Operation<unknown>>;
  operation?: Operation<unknown>;
  refused?: boolean;
  callers: number;
}

/** Runs one resource's mutations in turn. A call equal to the last one in line shares its request. */
export class CallQueue {
  readonly isOver = false;
  readonly #caller: Caller;
  #last: Turn | undefined;
  #current: Operation<unknown> | undefined;

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  /** The operation that has begun and not come to rest. */
  get current(): Operation<unknown> | undefined {
    if (this.#current?.atRest) this.#current = undefined;
    return this.#current;
  }

  set current(operation: Operation<unknown>) {
    this.#current = operation;
    operation.queues.push(this);
  }

  /** Lets go of an operation at rest, which an idle handle would otherwise keep with all its input. */
  release(): void {
    this.#current = this.current;
    this.#last = this.#open;
  }

  get isEmpty(): boolean {
    return !this.#open && !this.current;
  }

  /** Resolves when the call's operation has begun. If all its callers leave first, it never does. */
  async join<Result>(
    arrival: Arrival,
    signal: AbortSignal | undefined,
    prepare: Prepare<Result>,
  ): Promise<Operation<Result>> {
    this.#caller.throwIfInterrupted(signal);
    const open = this.#open;
    // A prepared attempt has its own identity and its own veto, and its rehearsal sends nothing.
    const key = arrival.rehearsal || arrival.beforeSubmit ? undefined : arrival.key;
    const isEqual = key !== undefined && open?.key === key && !open.abandon.signal.aborted;
    const isStale = arrival.momentary && open?.operation !== undefined;
    const turn = isEqual && !isStale ? open : this.#append(key, prepare);
    turn.callers += 1;
    try {
      return (await this.#caller.scoped(signal, () => turn.begun)) as Operation<Result>;
    } catch (error) {
      // Once it has begun, only the operation can say what an abort leaves behind.
      if (turn.operation && isInterruption(error)) return turn.operation as Operation<Result>;
      throw error;
    } finally {
      turn.callers -= 1;
      if (turn.callers === 0 && !turn.operation) turn.abandon.abort();
    }
  }

  /** Waits for the calls already in line, however they end. */
  async drain(signal: AbortSignal | undefined): Promise<void> {
    const open = this.#open;
    if (open) await this.#caller.scoped(signal, () => open.begun.catch(ignore));
    await this.#outwait(signal);
  }

  get #open(): Turn | undefined {
    if (this.#last?.refused || this.#last?.operation?.atRest) this.#last = undefined;
    return this.#last;
  }

  #append(key: string | undefined, prepare: Prepare<unknown>): Turn {
    const ahead = this.#open?.begun.catch(ignore);
    const abandon = new AbortController();
    const begin = async (): Promise<Operation<unknown>> => {
      await ahead;
      try {
        await this.#outwait(abandon.signal);
        const operation = await prepare(abandon.signal);
        this.#caller.throwIfInterrupted(abandon.signal);
        turn.operation = this.current = operation;
        return operation.begin();
      } catch (error) {
        turn.refused = true;
        throw error;
      }
    };
    const turn: Turn = { key, abandon, begun: begin(), callers: 0 };
    turn.begun.catch(ignore);
    return (this.#last = turn);
  }

  async #outwait(signal: AbortSignal | undefined): Promise<void> {
    // Leaving an operation that has no other waiter yet would call it off under its own caller.
    this.#caller.throwIfInterrupted(signal);
    await this.current?.wait({ signal }).catch(ignore);
    this.#caller.throwIfInterrupted(signal);
  }
}
