import { type AnyActor, createActor } from "xstate";
import type { BeachsideError } from "../contract/errors.js";
import type { ActorState, ActorSummary, TransitionEvent } from "../contract/events.js";
import type { RecoveryReference } from "../contract/references.js";
import type { ActorKind } from "../contract/states.js";
import { machines } from "../machines/index.js";
import { notify } from "./notify.js";
import type { Runtime } from "./runtime.js";

/** Why an event was sent, for whoever is watching. */
export interface Cause {
  readonly error?: BeachsideError | undefined;
  readonly reference?: RecoveryReference | undefined;
}

/** What every handle can show of its actor. */
export interface Observable<State> {
  readonly state: State;
  readonly states: readonly State[];
  subscribe(listener: (state: State) => unknown): () => void;
  waitFor(states: readonly State[], signal?: AbortSignal): Promise<State>;
}

/** One running statechart. XState stays in here, so no listener can stall or crash an actor. */
export abstract class Chart<State extends ActorState> {
  protected readonly runtime: Runtime;
  readonly kind: ActorKind;
  readonly #actor: AnyActor;
  #listeners: Set<{ listener(this: void, state: State): unknown }> | undefined;
  #performs = false;
  #announcedId: string | undefined;

  protected constructor(runtime: Runtime, kind: ActorKind) {
    this.runtime = runtime;
    this.kind = kind;
    this.#actor = createActor(machines[kind]);
    this.#actor.on("perform", () => (this.#performs = true));
    this.#actor.start();
  }

  abstract summary(): ActorSummary;

  get state(): State {
    return (this.isNew ? "outcome-unknown" : this.#snapshot.value) as State;
  }

  /** Every state that `state` can show. */
  get states(): State[] {
    return Object.keys(machines[this.kind].states).filter((name) => name !== "new") as State[];
  }

  /** Nothing is known of it yet. */
  get isNew(): boolean {
    return this.#snapshot.value === "new";
  }

  /** It has reached a state that it never leaves. */
  get isOver(): boolean {
    return this.#snapshot.status !== "active";
  }

  /** Whether the chart would act on this event now. */
  allows(event: string): boolean {
    return !this.isOver && this.#snapshot.can({ type: event });
  }

  /** Returns whether the chart commands that the call be performed. */
  send(event: string, cause: Cause = {}): boolean {
    if (this.isOver) return false;
    const from = this.isNew ? null : this.state;
    this.#performs = false;
    this.#actor.send({ type: event });
    if (!this.isNew && this.state !== from) this.#announce(from, event, cause);
    return this.#performs;
  }

  subscribe(listener: (state: State) => unknown): () => void {
    const subscription = { listener };
    const listeners = (this.#listeners ??= new Set());
    listeners.add(subscription);
    // The client holds actors weakly, and a subscriber may have dropped its handle.
    if (!this.isOver) this.runtime.actors.pin(this);
    notify(listener, this.state);
    return () => {
      listeners.delete(subscription);
      if (listeners.size === 0) this.runtime.actors.unpin(this);
    };
  }

  /** Hears of each change before any listener does. */
  protected changed(_event: TransitionEvent): void {}

  get #snapshot(): { value: string; status: string; can(event: { type: string }): boolean } {
    return this.#actor.getSnapshot() as never;
  }

  #announce(from: State | null, event: string, { error, reference }: Cause): void {
    const summary = this.summary();
    const to = this.state;
    const previousId = this.#announcedId;
    this.#announcedId = summary.id;
    // Not a spread: on Node 20, fields that follow a leading one cost ten times as much.
    const transition: TransitionEvent = Object.assign(summary, {
      from,
      to,
      event,
      at: Date.now(),
      ...(previousId !== undefined && previousId !== summary.id && { previousId }),
      ...(error && { error: { code: error.code, effect: error.effect, message: error.message } }),
      ...(reference && to === "outcome-unknown" && { reference }),
    });
    this.changed(transition);
    if (this.isOver) this.runtime.actors.unpin(this);
    const subscribed = [...(this.#listeners ?? [])];
    // Later, so that a listener which calls back in never finds a transition half done.
    queueMicrotask(() => {
      this.runtime.events.emit("transition", transition);
      for (const subscription of subscribed) {
        if (this.#listeners?.has(subscription)) notify(subscription.listener, to);
      }
    });
  }
}
