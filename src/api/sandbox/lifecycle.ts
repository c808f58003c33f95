// Checks the options of a suspend, resume, renew or destroy and starts it.
import * as z from "zod";
import type { Operation } from "../../actors/operation.js";
import { submitDestroy } from "../../actors/operations/destroy.js";
import { submitRenew } from "../../actors/operations/renew.js";
import { submitResume, submitSuspend } from "../../actors/operations/transition.js";
import type { Sending } from "../../actors/plan.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { parse } from "../../contract/parse.js";
import type { DestroyResult, RenewResult } from "../../contract/reports.js";
import { lifetimeSchema, storagePolicySchema } from "../../contract/settings.js";
import type { StoragePolicy } from "../../contract/values.js";
import type { Begun } from "../operation/begun.js";
import { optionsOf, waitOf, waitOptions, type WaitOptions } from "../options.js";

/** The options of `box.destroy()`. */
export interface DestroyOptions extends WaitOptions {
  storage?: StoragePolicy | undefined;
}

const destroyOptions = waitOptions.extend({ storage: storagePolicySchema.optional() });
const renewInput = z.strictObject({ forSeconds: lifetimeSchema.optional() });

const transition =
  <Result>(submit: (sandbox: SandboxActor, as: Sending) => Promise<Operation<Result>>) =>
  async (sandbox: SandboxActor, options: unknown, as?: Sending): Promise<Begun<Result>> => {
    const wait = waitOf(sandbox.runtime, options);
    return { operation: await submit(sandbox, { ...wait, ...as }), ...wait };
  };

export const beginSuspend = transition(submitSuspend);
export const beginResume = transition(submitResume);

export async function beginRenew(
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  as?: Sending,
): Promise<Begun<RenewResult>> {
  const wait = waitOf(sandbox.runtime, options);
  const { forSeconds } = parse(renewInput, input ?? {}, "renew input");
  return { operation: await submitRenew(sandbox, forSeconds, { ...wait, ...as }), ...wait };
}

export async function beginDestroy(
  sandbox: SandboxActor,
  options: unknown,
  as?: Sending,
): Promise<Begun<DestroyResult>> {
  const { storage, ...wait } = optionsOf(sandbox.runtime, destroyOptions, options);
  const policy = storage ?? sandbox.runtime.settings.storage ?? "require-durable";
  return { operation: await submitDestroy(sandbox, policy, { ...wait, ...as }), ...wait };
}
