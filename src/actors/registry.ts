import type { ReadonlyActor } from "../contract/actor.js";
import type { ActorState, ActorSummary } from "../contract/events.js";

/** What a client needs of each of its actors. */
export interface Member {
  readonly state: ActorState;
  readonly isNew: boolean;
  readonly isOver: boolean;
  readonly view: ReadonlyActor;
  readonly parent: Member | undefined;
  summary(): ActorSummary;
  letGo?(): void;
}

/** Finds a client's one actor for a resource, without keeping alive those that nobody holds. */
export class Registry<Actor extends { readonly isOver: boolean }> {
  readonly #actors = new Map<string, WeakRef<Actor>>();
  readonly #pinned = new Set<Actor>();
  readonly #collected = new FinalizationRegistry<string>((key) => {
    if (!this.#actors.get(key)?.deref()) this.#actors.delete(key);
  });

  /** Ignores an actor that is over, because a provider may reuse its name. */
  get(key: string): Actor | undefined {
    const actor = this.#actors.get(key)?.deref();
    return actor?.isOver ? undefined : actor;
  }

  set(key: string, actor: Actor): void {
    this.#actors.set(key, new WeakRef(actor));
    this.#collected.register(actor, key);
  }

  /** The actor under this key, which is the new one only if there was none. */
  obtain<Specific extends Actor>(key: string, make: () => Specific): Specific {
    const existing = this.get(key) as Specific | undefined;
    if (existing) return existing;
    const actor = make();
    this.set(key, actor);
    return actor;
  }

  pin(actor: Actor): void {
    this.#pinned.add(actor);
  }

  unpin(actor: Actor): void {
    this.#pinned.delete(actor);
  }

  live(): Actor[] {
    return [...new Set([...this.#actors.keys()].flatMap((key) => this.get(key) ?? []))];
  }
}
