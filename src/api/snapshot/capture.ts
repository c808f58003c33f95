import * as z from "zod";
import { type Captured, submitCapture } from "../../actors/operations/capture.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { parse } from "../../contract/parse.js";
import { preserveSchema } from "../../contract/settings.js";
import type { Preserve } from "../../contract/values.js";
import type { Context } from "../context.js";
import { begun, type Begun, freshSubmission, type Presenter } from "../operation/begun.js";
import { waitOptions } from "../schemas.js";

/** What a snapshot must keep. */
export interface SnapshotRequest {
  /** Defaults to the connection's setting. */
  preserve?: Preserve | undefined;
}

export const snapshotRequest = z.strictObject({ preserve: preserveSchema.optional() });

export async function beginCapture<Result>(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  present: Presenter<Captured, Result>,
  as = freshSubmission(),
): Promise<Begun<"capture", Result>> {
  const wait = context.options(waitOptions, options);
  const { preserve } = parse(snapshotRequest, input ?? {}, "snapshot request");
  const operation = await submitCapture(context.runtime, sandbox, preserve, as, wait.signal);
  return begun(context, "capture", operation, wait, present);
}
