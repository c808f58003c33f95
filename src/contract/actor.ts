// Copies of the XState types that we expose. XState's own declarations fail to compile in projects
// that check libraries strictly.
import type { ActorState } from "./events.js";

declare global {
  interface SymbolConstructor {
    readonly observable: symbol;
  }
}

/** One moment of a statechart, as XState describes it. It holds no secret. */
export type ActorSnapshot<State extends ActorState = ActorState> = (
  | { readonly status: "active" }
  | { readonly status: "done" }
) & {
  /** The handle's `state`, or that with the state nested in it, such as `{ suspending: "sending" }`. */
  readonly value: State | { readonly [Name in State]?: string };
  readonly context: Readonly<Record<string, unknown>>;
  readonly output: undefined;
  readonly error: undefined;
  /** Whether the chart is in this state, or in this nested state. */
  matches(state: State | { readonly [Name in State]?: string }): boolean;
  /**
   * A `passing` state ends without a request. `over` means that the resource or operation has
   * ended.
   */
  hasTag(tag: "passing" | "over"): boolean;
  /** Whether the chart takes this event now, such as `suspend`. */
  can(event: { readonly type: string }): boolean;
};

/** Receives an actor's snapshots, and notice of its final state. */
export interface ActorObserver<Value> {
  /** Called with each snapshot. */
  readonly next?: ((value: Value) => void) | undefined;
  /** Called at a final state. */
  readonly complete?: (() => void) | undefined;
}

/** A handle's statechart, for XState's `waitFor` and `@xstate/react`'s `useSelector`. It can only be read. */
export interface ReadonlyActor<State extends ActorState = ActorState> {
  readonly id: string;
  readonly sessionId: string;
  /** The present snapshot. It sends no request. */
  getSnapshot(this: void): ActorSnapshot<State>;
  /** Calls the observer with each later snapshot. */
  subscribe(
    this: void,
    observer: ActorObserver<ActorSnapshot<State>> | ((snapshot: ActorSnapshot<State>) => void),
    onError?: (error: unknown) => void,
    onComplete?: () => void,
  ): { unsubscribe(): void };
  // Declared only to satisfy XState's types. None of these exists at run time.
  readonly send: never;
  readonly start: never;
  readonly stop: never;
  readonly on: never;
  readonly select: never;
  readonly system: never;
  readonly src: never;
  readonly getPersistedSnapshot: never;
  readonly [Symbol.observable]: never;
}

/** One of XState's inspection events, such as `@xstate.snapshot`. */
export interface ActorInspectorEvent {
  readonly type: string;
  readonly actorRef: ReadonlyActor;
  readonly event?: { readonly type: string };
  readonly snapshot?: ActorSnapshot;
}

// A method, whose parameter is compared loosely, so that XState's own inspector types fit too.
type Hear = { hear(event: ActorInspectorEvent | { readonly type: string }): unknown }["hear"];

/** What XState's `inspect` option takes: a function, or an observer. */
export type ActorInspector =
  | Hear
  | {
      /** Called with each event. */
      readonly next?: Hear | undefined;
    };
