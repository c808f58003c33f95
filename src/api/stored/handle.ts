import { submitDelete } from "../../actors/operations/stored.js";
import type { Sending } from "../../actors/plan.js";
import type { StoredActor } from "../../actors/stored.js";
import type { StoredReference } from "../../contract/references.js";
import type { StoredKind, StoredState } from "../../contract/states.js";
import { type Begun, completed, submitted } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import { waitOf, type WaitOptions } from "../options.js";
import { Stateful } from "../stateful.js";
import { storedInfo } from "./info.js";

export async function beginDelete(
  actor: StoredActor<StoredKind>,
  options: unknown,
  as?: Sending,
): Promise<Begun<undefined>> {
  const wait = waitOf(actor.runtime, options);
  return { operation: await submitDelete(actor, { ...wait, ...as }), ...wait };
}

/** Something kept apart from compute, which stays until it is deleted. */
export abstract class Stored<Kind extends StoredKind, Info> extends Stateful<StoredState> {
  readonly provider: string;
  readonly id: string;
  readonly #actor: StoredActor<Kind>;

  /** @internal */
  constructor(actor: StoredActor<Kind>) {
    super(actor);
    this.provider = actor.runtime.origin.provider;
    this.id = actor.id;
    this.#actor = actor;
  }

  /** Plain JSON that reopens it from any process. Save all of it. */
  get reference(): StoredReference<Kind> {
    return this.#actor.reference;
  }

  /** Reads it from the provider. One that is gone has the state `deleted`. */
  async inspect(options?: WaitOptions): Promise<Info> {
    const { record } = await this.#actor.refresh(waitOf(this.#actor.runtime, options).signal);
    return storedInfo(this.#actor.runtime, this.reference, record) as Info;
  }

  /** Deletes it and waits for confirmation. Deleting what is already gone succeeds. */
  delete(options?: WaitOptions): Promise<void> {
    return completed(beginDelete(this.#actor, options));
  }

  /** Sends the deletion without waiting for it. */
  async submitDelete(options?: WaitOptions): Promise<OperationHandle<undefined, `${Kind}.delete`>> {
    return submitted(beginDelete(this.#actor, options));
  }
}
