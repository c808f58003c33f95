import { type AnyActor, type AnyMachineSnapshot, createActor, type StateValue } from "xstate";
import type { ActorSnapshot, ReadonlyActor } from "../contract/actor.js";
import type { BeachsideError } from "../contract/errors.js";
import type { ActorState, ActorSummary, TransitionEvent } from "../contract/events.js";
import type { RecoveryReference } from "../contract/references.js";
import type { ActorKind } from "../contract/states.js";
import { machines } from "../machines/index.js";
import { namesIn, Table } from "../machines/table.js";
import { notify } from "./notify.js";
import type { Member } from "./registry.js";
import type { Runtime } from "./runtime.js";
import { inspectorOf, viewOf } from "./view.js";

/** Why an event was sent, for whoever is watching. */
export interface Cause {
  readonly error?: BeachsideError | undefined;
  readonly reference?: RecoveryReference | undefined;
}

/** What every handle can show of its actor. */
export interface Observable<State extends ActorState> extends Chart<State> {
  waitFor(states: readonly State[], signal?: AbortSignal): Promise<State>;
}

/** One running statechart. Applications get only a view, so no listener can stall or crash it. */
export abstract class Chart<
  State extends ActorState,
  Event extends string = string,
> implements Member {
  parent: Chart<ActorState> | undefined;
  readonly #table: Table;
  readonly #actor: AnyActor;
  #listeners: Set<(snapshot: never) => unknown> | undefined;
  /** Held weakly, because a process whose handle was dropped may never be seen to end. */
  #children: Set<WeakRef<Chart<ActorState>> | undefined> | undefined;
  #asChild: WeakRef<Chart<ActorState>> | undefined;
  #view: ReadonlyActor<State> | undefined;
  #announcedId: string | undefined;
  #names: ReturnType<typeof namesIn>;

  protected constructor(
    readonly runtime: Runtime,
    readonly kind: ActorKind,
  ) {
    const { inspect } = runtime.settings;
    this.#table = Table.of(machines[kind]);
    const options = inspect && { inspect: inspectorOf(this, inspect) };
    this.#actor = createActor(this.#table.logic, options);
    this.#actor.start();
    this.#names = namesIn(this.snapshot.value as StateValue);
  }

  abstract summary(): ActorSummary;

  get snapshot(): ActorSnapshot<State> {
    return this.#actor.getSnapshot() as ActorSnapshot<State>;
  }

  get state(): State {
    return publicName(this.#names[0]) as State;
  }

  /** The innermost state. */
  get step(): string {
    return this.#names[1];
  }

  /** Every state that `state` can show. */
  get states(): State[] {
    return Object.keys(machines[this.kind].states).filter((name) => name !== "new") as State[];
  }

  /** Nothing is known of it yet. */
  get isNew(): boolean {
    return this.#names[0] === "new";
  }

  get isOver(): boolean {
    return this.snapshot.hasTag("over");
  }

  get view(): ReadonlyActor<State> {
    return (this.#view ??= viewOf(this, this.#actor.sessionId, machines[this.kind]));
  }

  /** Whether the chart would act on this event now. */
  allows(type: Event): boolean {
    return this.#table.next(this.#actor.getSnapshot() as AnyMachineSnapshot, type) !== undefined;
  }

  /** Returns whether the chart acted on it. */
  send(type: Event, cause: Cause = {}): boolean {
    if (!this.allows(type)) return false;
    const from: State | null = this.isNew ? null : this.state;
    const { step } = this;
    this.#actor.send({ type });
    this.#names = namesIn(this.snapshot.value as StateValue);
    const hasMoved = !this.isNew && this.state !== from;
    if (this.#listeners && (hasMoved || this.step !== step)) this.#tell([...this.#listeners]);
    if (hasMoved) this.#announce(from, type, cause);
    if (hasMoved && this.isOver) this.#ended();
    else if (from === "deleted" && this.#listeners?.size) this.runtime.actors.pin(this);
    return true;
  }

  /** Tells of each later snapshot, nested moves included, until the result is called. */
  listen(listener: (snapshot: ActorSnapshot<State>) => unknown): () => void {
    const listeners = (this.#listeners ??= new Set());
    listeners.add(listener);
    // The client holds actors weakly, and a subscriber may have dropped its handle.
    if (!this.isOver) this.runtime.actors.pin(this);
    if (listeners.size === 1) this.watched(true);
    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      this.runtime.actors.unpin(this);
      this.watched(false);
    };
  }

  subscribe(listener: (state: State) => unknown): () => void {
    let last = this.state;
    const stop = this.listen(({ value }) => {
      const state = publicName(namesIn(value as StateValue)[0]) as State;
      return state !== last && listener((last = state));
    });
    notify(listener, last);
    return stop;
  }

  /** Becomes a child, so that `orphaned` is called when the parent's chart ends. */
  protected belongTo(parent: Chart<ActorState>): void {
    this.parent = parent;
    (parent.#children ??= new Set()).add((this.#asChild = new WeakRef(this)));
  }

  protected orphaned(): void {}

  /** It has gained its first listener, or lost its last. */
  protected watched(_isWatched: boolean): void {}

  /** Called with each transition, before any listener. */
  protected changed(_event: TransitionEvent): void {}

  #announce(from: State | null, event: string, { error, reference }: Cause): void {
    const summary = this.summary();
    const { state: to, step } = this;
    const previousId = this.#announcedId;
    this.#announcedId = summary.id;
    // On Node 20, a literal with fields after a leading spread is ten times slower than this.
    const transition: TransitionEvent = Object.assign(summary, {
      from,
      to,
      event,
      at: Date.now(),
      ...(step !== to && { step }),
      ...(previousId !== undefined && previousId !== summary.id && { previousId }),
      ...(error && { error: { code: error.code, effect: error.effect, message: error.message } }),
      ...(reference && to === "outcome-unknown" && { reference }),
    });
    this.changed(transition);
    // Later, so that a listener which calls back in never finds a transition half done.
    queueMicrotask(() => this.runtime.events.emit("transition", transition));
  }

  #tell(listeners: readonly ((snapshot: never) => unknown)[]): void {
    const snapshot = this.snapshot as never;
    queueMicrotask(() => {
      for (const listener of listeners)
        if (this.#listeners?.has(listener)) notify(listener, snapshot);
    });
  }

  #ended(): void {
    if (this.#listeners) this.runtime.actors.unpin(this);
    if (this.parent) this.parent.#children?.delete(this.#asChild);
    for (const child of this.#children ?? []) queueMicrotask(() => child?.deref()?.orphaned());
  }
}

const publicName = (state: string): string => (state === "new" ? "outcome-unknown" : state);
