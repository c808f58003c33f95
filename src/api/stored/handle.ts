import { submitDelete } from "../../actors/operations/stored.js";
import type { StoredActor } from "../../actors/stored.js";
import type { StoredReference } from "../../contract/references.js";
import type { StoredKind, StoredState } from "../../contract/states.js";
import type { Context } from "../context.js";
import { begun, type Begun, freshSubmission } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import type { WaitOptions } from "../options.js";
import { waitOptions } from "../schemas.js";
import { Stateful } from "../stateful.js";
import { storedInfo } from "./info.js";

export async function beginDelete<Kind extends StoredKind>(
  context: Context,
  actor: StoredActor<Kind>,
  options: unknown,
  as = freshSubmission(),
): Promise<Begun<`${Kind}.delete`, undefined>> {
  const wait = context.options(waitOptions, options);
  const operation = await submitDelete(context.runtime, actor, as, wait.signal);
  return begun(context, `${actor.kind}.delete`, operation, wait);
}

/** Something kept apart from compute, which stays until it is deleted. */
export abstract class Stored<Kind extends StoredKind, Info> extends Stateful<StoredState> {
  readonly provider: string;
  readonly id: string;
  readonly #context: Context;
  readonly #actor: StoredActor<Kind>;

  /** @internal */
  constructor(context: Context, actor: StoredActor<Kind>) {
    super(context, actor);
    this.provider = context.runtime.origin.provider;
    this.id = actor.id;
    this.#context = context;
    this.#actor = actor;
  }

  /** Plain JSON that reopens it from any process. Save all of it. */
  get reference(): StoredReference<Kind> {
    return this.#actor.reference;
  }

  /** Reads it from the provider. One that is gone has the state `deleted`. */
  async inspect(options?: WaitOptions): Promise<Info> {
    const { record } = await this.#actor.refresh(
      this.#context.options(waitOptions, options).signal,
    );
    return storedInfo(this.#context.runtime, this.reference, record) as Info;
  }

  /** Deletes it and waits for confirmation. Deleting what is already gone succeeds. */
  async delete(options?: WaitOptions): Promise<void> {
    await (await beginDelete(this.#context, this.#actor, options)).completed();
  }

  /** Sends the deletion without waiting for it. */
  async submitDelete(options?: WaitOptions): Promise<OperationHandle<undefined, `${Kind}.delete`>> {
    return (await beginDelete(this.#context, this.#actor, options)).submitted();
  }
}
