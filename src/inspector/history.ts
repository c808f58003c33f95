import { EventEmitter, once } from "node:events";
import type { TransitionEvent } from "../contract/events.js";
import { machines } from "../machines/index.js";

export interface Entry {
  /** Counts from 0, and goes on counting when old entries are dropped. */
  readonly sequence: number;
  readonly transition: TransitionEvent;
}

function actorOf({ kind, operation, id }: TransitionEvent): string {
  return `${operation ?? kind}:${id}`;
}

function isEnd({ kind, to }: TransitionEvent): boolean {
  return machines[kind].states[to]?.tags.includes("over") === true;
}

/**
 * The latest `limit` transitions. It also keeps the last older transition of up to `limit` actors
 * that have not ended, so that a busy sandbox cannot push out a quiet one or an unknown outcome.
 */
export class History {
  readonly limit: number;
  readonly #ring: Entry[] = [];
  readonly #carried = new Map<string, Entry>();
  readonly #growth = new EventEmitter().setMaxListeners(0);
  #count = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  /** How many have ever been added, which is the next one's `sequence`. */
  get count(): number {
    return this.#count;
  }

  add(transition: TransitionEvent): void {
    const slot = this.#count % this.limit;
    const oldest = this.#ring[slot];
    if (oldest) this.#carry(oldest);
    this.#ring[slot] = { sequence: this.#count++, transition };
    this.#growth.emit("added");
  }

  /** Everything kept, oldest first. */
  all(): Entry[] {
    return [...this.#carried.values(), ...this.since(Math.max(0, this.#count - this.limit))];
  }

  /** The entries from `sequence` on, which must be among the latest `limit`. */
  since(sequence: number): Entry[] {
    const length = this.#count - sequence;
    return Array.from(
      { length },
      (_, index) => this.#ring[(sequence + index) % this.limit] as Entry,
    );
  }

  /** Resolves once there is an entry with this `sequence`. */
  async reaches(sequence: number, signal: AbortSignal): Promise<void> {
    while (this.#count <= sequence) await once(this.#growth, "added", { signal });
  }

  #carry(entry: Entry): void {
    const { transition } = entry;
    this.#carried.delete(actorOf({ ...transition, id: transition.previousId ?? transition.id }));
    this.#carried.delete(actorOf(transition));
    if (!isEnd(transition)) this.#carried.set(actorOf(transition), entry);
    if (this.#carried.size <= this.limit) return;
    const [oldest = ""] = this.#carried.keys();
    this.#carried.delete(oldest);
  }
}
