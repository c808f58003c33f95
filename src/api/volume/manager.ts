import * as z from "zod";
import { Operation as OperationActor } from "../../actors/operation.js";
import { planMake } from "../../actors/operations/stored.js";
import { type StoredActor, storedPort } from "../../actors/stored.js";
import { parse } from "../../contract/parse.js";
import type { VolumeInfo } from "../../contract/reports.js";
import type { Context } from "../context.js";
import { begun, type Begun, freshSubmission, type Presenter } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import type { WaitOptions } from "../options.js";
import { waitOptions } from "../schemas.js";
import { type StoredManager, storedManager } from "../stored/manager.js";
import { Volume, type VolumeHandle } from "./handle.js";

/** What volume to make. */
export interface VolumeInput {
  /** For people reading lists. The provider may add to it. */
  name?: string | undefined;
  /** Where volumes have a size. */
  sizeBytes?: number | undefined;
}

/** `client.volumes`. */
export interface VolumeManager extends StoredManager<"volume", VolumeHandle, VolumeInfo> {
  /** Creates a volume and waits until it can be mounted. */
  create(input?: VolumeInput, options?: WaitOptions): Promise<VolumeHandle>;
  /** Sends the create without waiting for the volume. */
  submitCreate(
    input?: VolumeInput,
    options?: WaitOptions,
  ): Promise<OperationHandle<VolumeHandle, "volume.create">>;
}

const volumeInput = z.strictObject({
  name: z.string().trim().min(1).max(128).optional(),
  sizeBytes: z.int().positive().optional(),
});

export const presentVolume: Presenter<StoredActor<"volume">, VolumeHandle> = (context, actor) =>
  new Volume(context, actor);

export async function beginVolume(
  context: Context,
  input: unknown,
  options: unknown,
  { submission, ...as } = freshSubmission(),
): Promise<Begun<"volume.create", VolumeHandle>> {
  const { runtime } = context;
  const wait = context.options(waitOptions, options);
  const request = { ...parse(volumeInput, input ?? {}, "volume input"), submission };
  storedPort(runtime, "volume");
  const plan = planMake(runtime, "volume", submission, {}, async (call) =>
    runtime.session.volumes?.create(request, call),
  );
  const operation = new OperationActor(runtime, plan, as).begin();
  return begun(context, "volume.create", operation, wait, presentVolume);
}

export function volumeManager(context: Context): VolumeManager {
  return {
    ...storedManager(context, "volume", (actor) => new Volume(context, actor)),
    create: async (input, options) => (await beginVolume(context, input, options)).completed(),
    submitCreate: async (input, options) =>
      (await beginVolume(context, input, options)).submitted(),
  };
}
