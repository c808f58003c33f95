import type { Created } from "../../actors/operations/create.js";
import type { StoredActor } from "../../actors/stored.js";
import type { SnapshotInfo } from "../../contract/reports.js";
import type { Context } from "../context.js";
import type { Presenter } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import { beginCreate, type CreateOptions, type RestoreInput } from "../sandbox/create.js";
import { Stored } from "../stored/handle.js";

/** `Box` is the sandbox's handle. It is a type parameter to avoid an import cycle. */
export class Snapshot<Box> extends Stored<"snapshot", SnapshotInfo> {
  readonly #context: Context;
  readonly #actor: StoredActor<"snapshot">;
  readonly #present: Presenter<Created, Box>;

  /** @internal */
  constructor(context: Context, actor: StoredActor<"snapshot">, present: Presenter<Created, Box>) {
    super(context, actor);
    this.#context = context;
    this.#actor = actor;
    this.#present = present;
  }

  /** Makes a new, independent sandbox from it. */
  async restore(input?: RestoreInput, options?: CreateOptions): Promise<Box> {
    return (
      await beginCreate<Box, "restore">(
        this.#context,
        { input, snapshot: this.#actor },
        options,
        this.#present,
      )
    ).completed();
  }

  /** Sends the restore without waiting for the sandbox. */
  async submitRestore(
    input?: RestoreInput,
    options?: CreateOptions,
  ): Promise<OperationHandle<Box, "restore">> {
    return (
      await beginCreate<Box, "restore">(
        this.#context,
        { input, snapshot: this.#actor },
        options,
        this.#present,
      )
    ).submitted();
  }
}
