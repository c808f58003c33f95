import * as z from "zod";
import { type Captured, submitCapture } from "../../actors/operations/capture.js";
import type { Runtime } from "../../actors/runtime.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { parse } from "../../contract/parse.js";
import { preserveSchema } from "../../contract/settings.js";
import type { Labels, Preserve } from "../../contract/values.js";
import type { Context } from "../context.js";
import { begun, type Begun, freshSubmission, type Presenter } from "../operation/begun.js";
import { labels as labelsSchema, waitOptions } from "../schemas.js";

/** What a snapshot must keep. */
export interface SnapshotRequest {
  /** Defaults to the connection's setting. */
  preserve?: Preserve | undefined;
  /** Where `capabilities().supports.snapshotLabels` is true. */
  labels?: Labels | undefined;
}

export const snapshotRequest = z.strictObject({
  preserve: preserveSchema.optional(),
  labels: labelsSchema.optional(),
});

export function checkLabels(runtime: Runtime, labels: Labels = {}): void {
  if (Object.keys(labels).length > 0)
    runtime.require(runtime.declares.snapshots?.labels, "labels on snapshots");
}

export async function beginCapture<Result>(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  present: Presenter<Captured, Result>,
  as = freshSubmission(),
): Promise<Begun<"capture", Result>> {
  const wait = context.options(waitOptions, options);
  const request = parse(snapshotRequest, input ?? {}, "snapshot request");
  checkLabels(context.runtime, request.labels);
  const operation = await submitCapture(context.runtime, sandbox, request, as, wait.signal);
  return begun(context, "capture", operation, wait, present);
}
