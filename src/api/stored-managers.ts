import { type StoredActor, storedPort } from "../actors/stored.js";
import type { StoredReference } from "../contract/references.js";
import type { ImageInfo, Listing, SnapshotInfo, VolumeInfo } from "../contract/reports.js";
import type { StoredKind } from "../contract/states.js";
import type { ImageSource, Resources } from "../contract/values.js";
import { beginBuild, beginDelete, beginVolume } from "./calls/lifecycle.js";
import type { Context } from "./context.js";
import { storedInfo } from "./info.js";
import type { ImageBuildResult, OperationHandle } from "./operation.js";
import type { ListOptions, WaitOptions } from "./options.js";
import { listOptions, waitOptions } from "./schemas.js";
import type { ImageHandle, SnapshotHandle, VolumeHandle } from "./stored.js";

export interface VolumeInput {
  /** For people reading lists. The provider may add to it. */
  name?: string | undefined;
  /** Where volumes have a size. */
  sizeBytes?: number | undefined;
}

export interface ImageBuildInput {
  source: ImageSource;
  resources?: Resources | undefined;
}

export interface StoredManager<Kind extends StoredKind, Handle, Info> {
  /** Reopens one from its saved reference, and reads it. */
  get(reference: StoredReference<Kind>, options?: WaitOptions): Promise<Handle>;
  /** One page of those in this scope. */
  list(options?: ListOptions): Promise<Listing<Info>>;
  /** Deletes one and waits for confirmation. Deleting what is already gone succeeds. */
  delete(reference: StoredReference<Kind>, options?: WaitOptions): Promise<void>;
  /** Sends the deletion without waiting for it. */
  submitDelete(
    reference: StoredReference<Kind>,
    options?: WaitOptions,
  ): Promise<OperationHandle<undefined, `${Kind}.delete`>>;
}

export type SnapshotManager = StoredManager<"snapshot", SnapshotHandle, SnapshotInfo>;

export interface VolumeManager extends StoredManager<"volume", VolumeHandle, VolumeInfo> {
  /** Creates a volume and waits until it can be mounted. */
  create(input?: VolumeInput, options?: WaitOptions): Promise<VolumeHandle>;
  /** Sends the create without waiting for the volume. */
  submitCreate(
    input?: VolumeInput,
    options?: WaitOptions,
  ): Promise<OperationHandle<VolumeHandle, "volume.create">>;
}

export interface ImageManager extends StoredManager<"image", ImageHandle, ImageInfo> {
  /** Builds an image from an OCI source and waits for it. It stays until you delete it. */
  build(input: ImageBuildInput, options?: WaitOptions): Promise<ImageBuildResult>;
  /** Sends the build without waiting for it. */
  submitBuild(
    input: ImageBuildInput,
    options?: WaitOptions,
  ): Promise<OperationHandle<ImageBuildResult, "image.build">>;
}

function storedManager<Kind extends StoredKind, Handle, Info>(
  context: Context,
  kind: Kind,
  handle: (actor: StoredActor<Kind>) => Handle,
): StoredManager<Kind, Handle, Info> {
  const { runtime } = context;
  return {
    async get(reference, options) {
      const { signal } = context.options(waitOptions, options);
      return handle(await context.stored(kind, reference).open(signal));
    },
    async list(options) {
      const { signal, ...page } = context.options(listOptions, options);
      const port = storedPort(runtime, kind);
      const { items, nextCursor } = await runtime.caller.read((call) => port.list(page, call), {
        signal,
      });
      const infos = items.map((record) => {
        const { id, facts = {} } = record;
        return storedInfo(
          runtime,
          { ...runtime.origin, kind, id, ownership: "unknown", facts },
          record,
        ) as Info;
      });
      return { items: infos, coverage: "scope", ...(nextCursor && { nextCursor }) };
    },
    async delete(reference, options) {
      await context.completed(
        `${kind}.delete`,
        await beginDelete(context, context.stored(kind, reference), options),
      );
    },
    async submitDelete(reference, options) {
      const begun = await beginDelete(context, context.stored(kind, reference), options);
      return context.submitted(`${kind}.delete`, begun) as never;
    },
  };
}

/** @internal */
export function storedManagers(context: Context): {
  snapshots: SnapshotManager;
  volumes: VolumeManager;
  images: ImageManager;
} {
  const { handles } = context;
  return {
    snapshots: storedManager(context, "snapshot", (actor) => handles.snapshot(actor)),
    volumes: {
      ...storedManager(context, "volume", (actor) => handles.volume(actor)),
      create: async (input, options) =>
        context.completed("volume.create", beginVolume(context, input, options)),
      submitCreate: async (input, options) =>
        context.submitted("volume.create", beginVolume(context, input, options)),
    },
    images: {
      ...storedManager(context, "image", (actor) => handles.image(actor)),
      build: async (input, options) =>
        context.completed("image.build", beginBuild(context, input, options)),
      submitBuild: async (input, options) =>
        context.submitted("image.build", beginBuild(context, input, options)),
    },
  };
}
