import * as z from "zod";
import { notify } from "../actors/notify.js";
import { recover } from "../actors/operations/recover.js";
import type { ActorState, ActorSummary, Tracer, TransitionEvent } from "../contract/events.js";
import { parse } from "../contract/parse.js";
import type { RecoveryReference, Scope } from "../contract/references.js";
import type { AdapterSession } from "../contract/session.js";
import type { OperationKind } from "../contract/states.js";
import { type Capabilities, capabilitiesOf } from "./capabilities.js";
import type { Context } from "./context.js";
import type { RecoveredOperation } from "./operation.js";
import { type OperationManager, operationManager } from "./operations.js";
import type { CloseOptions } from "./options.js";
import { type SandboxManager, sandboxManager } from "./sandboxes.js";
import { callback, signalOptions } from "./schemas.js";
import type { View } from "./stateful.js";
import {
  type ImageManager,
  type SnapshotManager,
  storedManagers,
  type VolumeManager,
} from "./stored-managers.js";

/** The class of every client, for `instanceof`. Annotate with `BeachsideClient`. */
export class Client {
  /** The adapter's name. */
  readonly provider: string;
  readonly sandboxes: SandboxManager<true>;
  readonly snapshots: SnapshotManager;
  readonly volumes: VolumeManager;
  readonly images: ImageManager;
  /** Lower-level calls, for applications that keep their own record of what they have submitted. */
  readonly operations: OperationManager;
  readonly #context: Context;

  /** @internal */
  constructor(context: Context) {
    this.#context = context;
    this.provider = context.runtime.origin.provider;
    this.sandboxes = sandboxManager(context);
    this.operations = operationManager(context);
    ({
      snapshots: this.snapshots,
      volumes: this.volumes,
      images: this.images,
    } = storedManagers(context));
  }

  /** @deprecated It bypasses every guarantee. Use the documented calls. */
  get session(): AdapterSession {
    return this.#context.runtime.session;
  }

  /** @deprecated Use `on("transition")`, or the `tracer` option. */
  get telemetry(): { readonly tracer: Tracer | undefined } {
    return { tracer: this.#context.runtime.settings.tracer };
  }

  /** @deprecated Each reference carries its scope. */
  get scope(): Scope {
    return this.#context.runtime.origin.scope;
  }

  /** What this connection offers. */
  async capabilities(): Promise<Capabilities> {
    this.#context.options(signalOptions, undefined);
    return capabilitiesOf(this.provider, this.#context.runtime.declares);
  }

  /**
   * Picks an operation up from its reference, in any process with the same scope. It reads evidence
   * and never sends the operation again. Takes an error's `reference` as it is.
   */
  async recover<Kind extends OperationKind = OperationKind>(
    reference: RecoveryReference<Kind> | undefined,
  ): Promise<RecoveredOperation<Kind>> {
    const context = this.#context;
    context.options(signalOptions, undefined);
    const saved = context.reference("operation", reference);
    return context.handles.operation(saved.operation, recover(context.runtime, saved)) as never;
  }

  /** Hears of every change of state in this client, and returns the function that stops that. */
  on(event: "transition", listener: (transition: TransitionEvent) => unknown): () => void {
    parse(z.literal("transition"), event, "event name");
    parse(callback(), listener, "listener");
    const { events } = this.#context.runtime;
    const guarded = (transition: TransitionEvent): void => notify(listener, transition);
    events.on(event, guarded);
    return () => void events.off(event, guarded);
  }

  /** The resources this client holds now, each with its last seen state. It sends no request. */
  resources(): (ActorSummary & { readonly state: ActorState })[] {
    const known = this.#context.runtime.actors.live().filter(({ isNew }) => !isNew);
    return known.map((actor) => ({ ...actor.summary(), state: actor.state }));
  }

  /** Ends every wait and releases every connection. It destroys nothing. Safe to repeat. */
  async close(options?: CloseOptions): Promise<void> {
    await this.#context.runtime.close(parse(signalOptions, options ?? {}, "options").signal);
  }

  /** The same as `close()`. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }
}

interface ClientView extends Omit<View<Client>, "session" | "telemetry" | "scope" | "sandboxes"> {
  readonly sandboxes: SandboxManager;
}

/** A connection. `BeachsideClient<true>` is the class itself; the default can be implemented or mocked. */
export type BeachsideClient<Complete extends boolean = false> = Complete extends true
  ? Client
  : ClientView;
