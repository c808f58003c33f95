import { EventEmitter } from "eventemitter3";
import type { ActorInspector } from "../contract/actor.js";
import { Advice } from "../contract/advice.js";
import type { ProviderClock } from "../contract/clock.js";
import type { Declaration } from "../contract/declaration.js";
import { UnsupportedFeatureError } from "../contract/errors.js";
import type { Tracer, TransitionEvent } from "../contract/events.js";
import type { Origin, RecoveryReference } from "../contract/references.js";
import type { AdapterSession } from "../contract/session.js";
import type { StoragePolicy } from "../contract/values.js";
import type { Caller } from "./caller.js";
import { type CreateLimits, Limits } from "./limits.js";
import type { Line } from "./line.js";
import { ignore } from "./notify.js";
import { type Member, Registry } from "./registry.js";
import { Traces } from "./tracing.js";

export interface RuntimeSettings {
  readonly limits: CreateLimits;
  readonly clock: ProviderClock;
  readonly retryRefusals: boolean;
  /** Undefined unless the caller named one. */
  readonly storage: StoragePolicy | undefined;
  /** The budget of a capture or an image build, which take far longer than other transitions. */
  readonly captureSeconds: number;
  /** The longest that one request is held open for a command. */
  readonly holdSeconds: number;
  readonly onReference?: ((reference: RecoveryReference) => unknown) | undefined;
  readonly inspect?: ActorInspector | undefined;
  readonly tracer?: Tracer | undefined;
}

/** What all the actors of one client share. */
export class Runtime {
  readonly events = new EventEmitter<{ transition: [TransitionEvent] }>();
  readonly actors = new Registry<Member>();
  readonly keyedCreates = new Registry<Line>();
  readonly limits: Limits;
  readonly traces: Traces | undefined;
  /** Timers to stop at close, such as those that keep sandboxes alive. */
  readonly timers = new Set<NodeJS.Timeout>();
  /** Open pools, maps and builds, each as the function that destroys its sandboxes at close. */
  readonly closers = new Set<() => Promise<unknown>>();
  /** Set from the moment `close()` is called, while clean-ups may still be running. */
  closing: Promise<void> | undefined;
  readonly #cleanUps = new Set<Promise<unknown>>();

  constructor(
    readonly caller: Caller,
    readonly session: AdapterSession,
    readonly declares: Declaration,
    readonly origin: Origin,
    readonly settings: RuntimeSettings,
  ) {
    this.limits = new Limits(caller, settings.limits, declares.pollsPerMinute);
    this.traces = settings.tracer && new Traces(settings.tracer, origin.provider);
  }

  /** The adapter's hook or declared feature, or `UNSUPPORTED` naming `what` is missing. */
  require<Feature>(feature: Feature | undefined | false, what: string): Feature {
    if (feature) return feature;
    throw new UnsupportedFeatureError(
      `The ${this.origin.provider} adapter does not support ${what}. ${Advice.capabilities}`,
    );
  }

  /** Work that no caller waits for, and that `close()` lets finish. Its failure shows in events. */
  cleanUp(work: () => Promise<unknown>): void {
    const done: Promise<unknown> = work()
      .catch(ignore)
      .finally(() => this.#cleanUps.delete(done));
    this.#cleanUps.add(done);
  }

  close(signal: AbortSignal | undefined): Promise<void> {
    return (this.closing ??= this.#close(signal));
  }

  async #close(signal: AbortSignal | undefined): Promise<void> {
    for (const timer of this.timers) clearTimeout(timer);
    for (const closer of this.closers) this.cleanUp(closer);
    if (this.#cleanUps.size > 0)
      await this.caller.scoped(signal, () => Promise.all(this.#cleanUps)).catch(ignore);
    this.caller.close();
    for (const actor of this.actors.live()) actor.letGo?.();
    this.limits.close();
    try {
      await this.session.close?.();
    } catch {
      // Nothing is left for the caller to act on, and throwing would hide their own error.
    }
    this.traces?.endAll();
  }
}
