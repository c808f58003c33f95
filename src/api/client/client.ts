import * as z from "zod";
import { notify } from "../../actors/notify.js";
import type { ActorState, ActorSummary, TransitionEvent } from "../../contract/events.js";
import { parse } from "../../contract/parse.js";
import type { RecoveryReference } from "../../contract/references.js";
import type { OperationKind } from "../../contract/states.js";
import { type Capabilities, capabilitiesOf } from "../capabilities.js";
import type { Context } from "../context.js";
import { imageManager, type ImageManager } from "../image/manager.js";
import { type OperationManager, operationManager } from "../operation/manager.js";
import { recovered, type RecoveredOperation } from "../operation/recover.js";
import { sandboxManager, type SandboxManager } from "../sandbox/manager.js";
import { callback, signalOptions } from "../schemas.js";
import { snapshotManager, type SnapshotManager } from "../snapshot/manager.js";
import type { View } from "../stateful.js";
import { type VolumeManager, volumeManager } from "../volume/manager.js";

/** The options of `client.close()`. */
export interface CloseOptions {
  /** Stops waiting for the clean-ups of pools, maps, forks and `onAbort`. */
  signal?: AbortSignal | undefined;
}

export class Client {
  /** The adapter's name. */
  readonly provider: string;
  readonly sandboxes: SandboxManager;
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
    this.snapshots = snapshotManager(context);
    this.volumes = volumeManager(context);
    this.images = imageManager(context);
  }

  /** What this connection offers. */
  async capabilities(): Promise<Capabilities> {
    this.#context.options(signalOptions, undefined);
    return capabilitiesOf(this.#context.runtime.origin, this.#context.runtime.declares);
  }

  /**
   * Picks an operation up from its reference, in any process with the same scope. It reads evidence
   * and never sends the operation again. Takes an error's `reference` as it is.
   */
  async recover<Kind extends OperationKind = OperationKind>(
    reference: RecoveryReference<Kind> | undefined,
  ): Promise<RecoveredOperation<Kind>> {
    this.#context.options(signalOptions, undefined);
    return recovered(this.#context, reference) as never;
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

  /** Ends every wait and releases every connection. It destroys only what open pools and maps made. Safe to repeat. */
  async close(options?: CloseOptions): Promise<void> {
    await this.#context.runtime.close(parse(signalOptions, options ?? {}, "options").signal);
  }

  /** The same as `close()`. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }
}

/** A connection to one provider. */
export interface BeachsideClient extends View<Client> {}
