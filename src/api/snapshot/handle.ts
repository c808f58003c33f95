import type { Created } from "../../actors/operations/create.js";
import type { StoredActor } from "../../actors/stored.js";
import type { SnapshotInfo } from "../../contract/reports.js";
import { completed, submitted } from "../operation/begun.js";
import type { OperationHandle, Presenter } from "../operation/handle.js";
import { beginCreate, type CreateOptions, type RestoreInput } from "../sandbox/create.js";
import { Stored } from "../stored/handle.js";

/** `Box` is the sandbox's handle. It is a type parameter to avoid an import cycle. */
export class Snapshot<Box> extends Stored<"snapshot", SnapshotInfo> {
  readonly #actor: StoredActor<"snapshot">;
  readonly #present: Presenter<Created, Box>;

  /** @internal */
  constructor(actor: StoredActor<"snapshot">, present: Presenter<Created, Box>) {
    super(actor);
    this.#actor = actor;
    this.#present = present;
  }

  /** Makes a new, independent sandbox from it. */
  restore(input?: RestoreInput, options?: CreateOptions): Promise<Box> {
    const snapshot = this.#actor;
    return completed(beginCreate(snapshot.runtime, { input, snapshot }, options), this.#present);
  }

  /** Sends the restore without waiting for the sandbox. */
  submitRestore(
    input?: RestoreInput,
    options?: CreateOptions,
  ): Promise<OperationHandle<Box, "restore">> {
    const snapshot = this.#actor;
    return submitted(beginCreate(snapshot.runtime, { input, snapshot }, options), this.#present);
  }
}
