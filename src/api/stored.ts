import type { StoredActor } from "../actors/stored.js";
import { parse } from "../contract/parse.js";
import type { StoredReference } from "../contract/references.js";
import type { ImageInfo, SnapshotInfo, VolumeInfo } from "../contract/reports.js";
import type { StoredKind, StoredState } from "../contract/states.js";
import type { MountAccess } from "../contract/values.js";
import { beginCreate, mountPlace } from "./calls/create.js";
import { beginDelete } from "./calls/lifecycle.js";
import type { Context } from "./context.js";
import { storedInfo } from "./info.js";
import type { OperationHandle } from "./operation.js";
import type { CreateOptions, MountSpec, RestoreInput, WaitOptions } from "./options.js";
import type { SandboxHandle } from "./sandbox.js";
import { waitOptions } from "./schemas.js";
import { Stateful, type View } from "./stateful.js";

/** Something kept apart from compute, which stays until it is deleted. */
abstract class Stored<Kind extends StoredKind, Info> extends Stateful<StoredState> {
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
    await this.#context.completed(
      `${this.#actor.kind}.delete`,
      await beginDelete(this.#context, this.#actor, options),
    );
  }

  /** Sends the deletion without waiting for it. */
  async submitDelete(options?: WaitOptions): Promise<OperationHandle<undefined, `${Kind}.delete`>> {
    const begun = await beginDelete(this.#context, this.#actor, options);
    return this.#context.submitted(`${this.#actor.kind}.delete`, begun) as never;
  }
}

/** The class of every snapshot handle, for `instanceof`. Annotate with `SnapshotHandle`. */
export class Snapshot extends Stored<"snapshot", SnapshotInfo> {
  readonly #context: Context;
  readonly #actor: StoredActor<"snapshot">;

  /** @internal */
  constructor(context: Context, actor: StoredActor<"snapshot">) {
    super(context, actor);
    this.#context = context;
    this.#actor = actor;
  }

  /** Makes a new, independent sandbox from it. */
  async restore(input?: RestoreInput, options?: CreateOptions): Promise<SandboxHandle<true>> {
    return this.#context.completed(
      "restore",
      await beginCreate(this.#context, { input, snapshot: this.#actor }, options),
    );
  }

  /** Sends the restore without waiting for the sandbox. */
  async submitRestore(
    input?: RestoreInput,
    options?: CreateOptions,
  ): Promise<OperationHandle<SandboxHandle<true>, "restore">> {
    return this.#context.submitted(
      "restore",
      await beginCreate(this.#context, { input, snapshot: this.#actor }, options),
    );
  }
}

/** The class of every volume handle, for `instanceof`. Annotate with `VolumeHandle`. */
export class Volume extends Stored<"volume", VolumeInfo> {
  /** Describes a mount for `create({ mounts })`. It is read-write unless you say otherwise. */
  at(
    path: string,
    options?: { access?: MountAccess | undefined; subpath?: string | undefined },
  ): MountSpec {
    return { volume: this.reference, ...parse(mountPlace, { ...options, path }, "mount") };
  }
}

export class BuiltImage extends Stored<"image", ImageInfo> {}

/** A saved disk, and perhaps memory. It outlives the sandbox it came from. */
export interface SnapshotHandle extends View<Snapshot> {}
/** Storage that sandboxes mount. It outlives them. */
export interface VolumeHandle extends View<Volume> {}
/** An image that the provider keeps. */
export interface ImageHandle extends View<BuiltImage> {}
