// What applications get in place of an XState actor, whose listeners and senders could break it.
import type { InspectionEvent } from "xstate";
import type { ActorSnapshot, ActorInspector, ReadonlyActor } from "../contract/actor.js";
import type { ActorState } from "../contract/events.js";
import { notify } from "./notify.js";
import type { Member } from "./registry.js";

interface Viewed<State extends ActorState> extends Pick<Member, "summary" | "parent"> {
  readonly snapshot: ActorSnapshot<State>;
  listen(listener: (snapshot: ActorSnapshot<State>) => unknown): () => void;
}

export function viewOf<State extends ActorState>(
  chart: Viewed<State>,
  sessionId: string,
  logic: unknown,
): ReadonlyActor<State> {
  const subscribe: ReadonlyActor<State>["subscribe"] = (given, _error, onComplete) => {
    const observer = typeof given === "function" ? { next: given, complete: onComplete } : given;
    const unsubscribe = chart.listen((snapshot) => {
      if (snapshot.status === "done") queueMicrotask(() => notify(() => observer.complete?.(), 0));
      return observer.next?.(snapshot);
    });
    if (chart.snapshot.status === "done") notify(() => observer.complete?.(), 0);
    return { unsubscribe };
  };
  const view = {
    sessionId,
    logic,
    subscribe,
    getSnapshot: () => chart.snapshot,
    get id() {
      return chart.summary().id;
    },
    // Where XState's inspectors look for an actor's parent.
    get _parent() {
      return chart.parent?.view;
    },
  };
  return view as unknown as ReadonlyActor<State>;
}

/** Passes XState's inspection events on, later, with the view in place of the actor. */
export function inspectorOf(
  chart: Pick<Member, "view">,
  inspector: ActorInspector,
): (event: InspectionEvent) => void {
  const hear = (event: InspectionEvent): unknown => {
    const shown = { ...event, actorRef: chart.view } as never;
    return typeof inspector === "function" ? inspector(shown) : inspector.next?.(shown);
  };
  return (event) => queueMicrotask(() => notify(hear, event));
}
