import * as z from "zod";
import { notify } from "../../actors/notify.js";
import type { Runtime } from "../../actors/runtime.js";
import type { ActorState, ActorSummary, TransitionEvent } from "../../contract/events.js";
import { parse } from "../../contract/parse.js";
import type { RecoveryReference } from "../../contract/references.js";
import type { OperationKind } from "../../contract/states.js";
import { type Capabilities, capabilitiesOf } from "../capabilities.js";
import { imageManager, type ImageManager } from "../image/manager.js";
import { type OperationManager, operationManager } from "../operation/manager.js";
import { recovered, type RecoveredOperation } from "../operation/recover.js";
import { signalOf, signalOptions } from "../options.js";
import { sandboxManager, type SandboxManager } from "../sandbox/manager.js";
import { callback } from "../schemas.js";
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
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.provider = runtime.origin.provider;
    this.sandboxes = sandboxManager(runtime);
    this.operations = operationManager(runtime);
    this.snapshots = snapshotManager(runtime);
    this.volumes = volumeManager(runtime);
    this.images = imageManager(runtime);
  }

  /** What this connection offers. */
  async capabilities(): Promise<Capabilities> {
    signalOf(this.#runtime);
    return capabilitiesOf(this.#runtime.origin, this.#runtime.declares);
  }

  /**
   * Picks an operation up from its reference, in any process with the same scope. It reads evidence
   * and never sends the operation again. Takes an error's `reference` as it is.
   */
  async recover<Kind extends OperationKind = OperationKind>(
    reference: RecoveryReference<Kind> | undefined,
  ): Promise<RecoveredOperation<Kind>> {
    signalOf(this.#runtime);
    return recovered(this.#runtime, reference) as never;
  }

  /** Hears of every change of state in this client, and returns the function that stops that. */
  on(event: "transition", listener: (transition: TransitionEvent) => unknown): () => void {
    parse(z.literal("transition"), event, "event name");
    parse(callback(), listener, "listener");
    const { events } = this.#runtime;
    const guarded = (transition: TransitionEvent): void => notify(listener, transition);
    events.on(event, guarded);
    return () => void events.off(event, guarded);
  }

  /** The resources this client holds now, each with its last seen state. It sends no request. */
  resources(): (ActorSummary & { readonly state: ActorState })[] {
    const known = this.#runtime.actors.live().filter(({ isNew }) => !isNew);
    return known.map((actor) => ({ ...actor.summary(), state: actor.state }));
  }

  /** Ends every wait and releases every connection. It destroys only what open pools, maps and builds made. Safe to repeat. */
  async close(options?: CloseOptions): Promise<void> {
    await this.#runtime.close(parse(signalOptions, options ?? {}, "options").signal);
  }

  /** The same as `close()`. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }
}

/** A connection to one provider. */
export interface BeachsideClient extends View<Client> {}
