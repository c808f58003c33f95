import * as z from "zod";
import { randomSubmission } from "../../actors/identity.js";
import { Operation } from "../../actors/operation.js";
import { planMake } from "../../actors/operations/stored.js";
import type { Sending } from "../../actors/plan.js";
import type { Runtime } from "../../actors/runtime.js";
import { type StoredActor, storedPort } from "../../actors/stored.js";
import { parse } from "../../contract/parse.js";
import type { VolumeInfo } from "../../contract/reports.js";
import { type Begun, completed, submitted } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import { waitOf, type WaitOptions } from "../options.js";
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

export const presentVolume = (actor: StoredActor<"volume">): VolumeHandle => new Volume(actor);

export async function beginVolume(
  runtime: Runtime,
  input: unknown,
  options: unknown,
  as?: Sending,
): Promise<Begun<StoredActor<"volume">>> {
  const wait = waitOf(runtime, options);
  const submission = as?.submission ?? randomSubmission();
  const request = { ...parse(volumeInput, input ?? {}, "volume input"), submission };
  storedPort(runtime, "volume");
  const plan = planMake(runtime, "volume", { submission, token: {} }, (call) =>
    runtime.session.volumes?.create(request, call),
  );
  return { operation: Operation.begin(plan, as), ...wait };
}

export function volumeManager(runtime: Runtime): VolumeManager {
  return {
    ...storedManager(runtime, "volume", presentVolume),
    create: (input, options) => completed(beginVolume(runtime, input, options), presentVolume),
    submitCreate: (input, options) =>
      submitted(beginVolume(runtime, input, options), presentVolume),
  };
}
