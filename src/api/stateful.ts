import * as z from "zod";
import type { Observable } from "../actors/chart.js";
import type { ReadonlyActor } from "../contract/actor.js";
import type { ActorState } from "../contract/events.js";
import { parse } from "../contract/parse.js";
import { signalOf, type SignalOptions } from "./options.js";
import { callback } from "./schemas.js";

/** What every handle shows of its statechart. */
export abstract class Stateful<State extends ActorState> {
  readonly #actor: Observable<State>;
  #subscribe: ((listener: (state: State) => unknown) => () => void) | undefined;

  /** @internal */
  protected constructor(actor: Observable<State>) {
    this.#actor = actor;
  }

  /** The last state this client saw. Reading it sends no request. */
  get state(): State {
    return this.#actor.state;
  }

  /** Its statechart, read-only, for XState's `waitFor` and `@xstate/react`'s `useSelector`. */
  get actor(): ReadonlyActor<State> {
    return this.#actor.view;
  }

  /**
   * Calls the listener at once and then on each change, and returns the function that stops that.
   * It is always the same function and needs no `this`, as `useSyncExternalStore` wants.
   */
  get subscribe(): (listener: (state: State) => unknown) => () => void {
    return (this.#subscribe ??= (listener) =>
      this.#actor.subscribe(parse(callback<typeof listener>(), listener, "listener")));
  }

  /** Polls until it is in one of these states, and resolves with which. Rejects if it never can be. */
  async waitFor(states: State | readonly State[], options?: SignalOptions): Promise<State> {
    const signal = signalOf(this.#actor.runtime, options);
    const wanted = parse(z.array(z.enum(this.#actor.states)).min(1), [states].flat(), "state");
    return this.#actor.waitFor(wanted, signal);
  }
}

/** A class's public members alone, which an application can implement or mock. */
export type View<Handle> = Pick<Handle, keyof Handle>;
