// Checks the options of a suspend, resume, renew or destroy and starts it.
import * as z from "zod";
import { submitDestroy } from "../../actors/operations/destroy.js";
import { submitRenew } from "../../actors/operations/renew.js";
import { submitResume, submitSuspend } from "../../actors/operations/transition.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { parse } from "../../contract/parse.js";
import type {
  DestroyResult,
  RenewResult,
  ResumeResult,
  SuspendResult,
} from "../../contract/reports.js";
import { lifetimeSchema, storagePolicySchema } from "../../contract/settings.js";
import type { StoragePolicy } from "../../contract/values.js";
import type { Context } from "../context.js";
import { begun, type Begun, freshSubmission } from "../operation/begun.js";
import type { WaitOptions } from "../options.js";
import { waitOptions } from "../schemas.js";

/** The options of `box.destroy()`. */
export interface DestroyOptions extends WaitOptions {
  storage?: StoragePolicy | undefined;
}

const destroyOptions = waitOptions.extend({ storage: storagePolicySchema.optional() });
const renewInput = z.strictObject({ forSeconds: lifetimeSchema.optional() });
export async function beginSuspend(
  context: Context,
  sandbox: SandboxActor,
  options: unknown,
  as = freshSubmission(),
): Promise<Begun<"suspend", SuspendResult>> {
  const wait = context.options(waitOptions, options);
  const operation = await submitSuspend(context.runtime, sandbox, as, wait.signal);
  return begun(context, "suspend", operation, wait);
}

export async function beginResume(
  context: Context,
  sandbox: SandboxActor,
  options: unknown,
  as = freshSubmission(),
): Promise<Begun<"resume", ResumeResult>> {
  const wait = context.options(waitOptions, options);
  const operation = await submitResume(context.runtime, sandbox, as, wait.signal);
  return begun(context, "resume", operation, wait);
}

export async function beginRenew(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  as = freshSubmission(),
): Promise<Begun<"renew", RenewResult>> {
  const { runtime } = context;
  const wait = context.options(waitOptions, options);
  const { forSeconds } = parse(renewInput, input ?? {}, "renew input");
  const operation = await submitRenew(runtime, sandbox, forSeconds, as, wait.signal);
  return begun(context, "renew", operation, wait);
}

export async function beginDestroy(
  context: Context,
  sandbox: SandboxActor,
  options: unknown,
  as = freshSubmission(),
): Promise<Begun<"destroy", DestroyResult>> {
  const { storage = context.storage ?? "require-durable", ...wait } = context.options(
    destroyOptions,
    options,
  );
  const operation = await submitDestroy(context.runtime, sandbox, storage, as, wait.signal);
  return begun(context, "destroy", operation, wait);
}
