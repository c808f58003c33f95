import * as z from "zod";
import { type Captured, submitCapture } from "../../actors/operations/capture.js";
import type { Sending } from "../../actors/plan.js";
import type { Runtime } from "../../actors/runtime.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { parse } from "../../contract/parse.js";
import { preserveSchema } from "../../contract/settings.js";
import type { Labels, Preserve } from "../../contract/values.js";
import type { Begun } from "../operation/begun.js";
import { waitOf } from "../options.js";
import { labels as labelsSchema } from "../schemas.js";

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

export async function beginCapture(
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  as?: Sending,
): Promise<Begun<Captured>> {
  const wait = waitOf(sandbox.runtime, options);
  const request = parse(snapshotRequest, input ?? {}, "snapshot request");
  checkLabels(sandbox.runtime, request.labels);
  return { operation: await submitCapture(sandbox, request, { ...wait, ...as }), ...wait };
}
