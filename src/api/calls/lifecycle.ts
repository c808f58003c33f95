// From what a caller wrote to a mutation of an existing resource, or of storage, that has begun.
import * as z from "zod";
import { randomSubmission } from "../../actors/identity.js";
import { Operation } from "../../actors/operation.js";
import { submitCapture } from "../../actors/operations/capture.js";
import { submitDestroy } from "../../actors/operations/destroy.js";
import { submitRenew } from "../../actors/operations/renew.js";
import { planMake, submitDelete } from "../../actors/operations/stored.js";
import { submitResume, submitSuspend } from "../../actors/operations/transition.js";
import type { Submission } from "../../actors/plan.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { type StoredActor, storedPort } from "../../actors/stored.js";
import { parse } from "../../contract/parse.js";
import {
  imageSourceSchema,
  lifetimeSchema,
  resourcesSchema,
  storagePolicySchema,
} from "../../contract/settings.js";
import type { StoredKind } from "../../contract/states.js";
import type { Begun, Context } from "../context.js";
import { waitOptions } from "../schemas.js";
import { snapshotRequest } from "./create.js";

const destroyOptions = waitOptions.extend({ storage: storagePolicySchema.optional() });
const renewInput = z.strictObject({ forSeconds: lifetimeSchema.optional() });
const volumeInput = z.strictObject({
  name: z.string().trim().min(1).max(128).optional(),
  sizeBytes: z.int().positive().optional(),
});
const buildInput = z.strictObject({
  source: imageSourceSchema.refine(
    ({ kind }) => kind === "oci",
    "expected Image.oci(reference); a prepared image needs no build",
  ),
  resources: resourcesSchema.optional(),
});

const fresh = (): Submission => ({ submission: randomSubmission() });

export async function beginSuspend(
  context: Context,
  sandbox: SandboxActor,
  options: unknown,
  as = fresh(),
): Promise<Begun> {
  const wait = context.options(waitOptions, options);
  return { ...wait, operation: await submitSuspend(context.runtime, sandbox, as, wait.signal) };
}

export async function beginResume(
  context: Context,
  sandbox: SandboxActor,
  options: unknown,
  as = fresh(),
): Promise<Begun> {
  const wait = context.options(waitOptions, options);
  return { ...wait, operation: await submitResume(context.runtime, sandbox, as, wait.signal) };
}

export async function beginRenew(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  as = fresh(),
): Promise<Begun> {
  const { runtime } = context;
  const wait = context.options(waitOptions, options);
  const { forSeconds = runtime.session.defaults.lifetimeSeconds } = parse(
    renewInput,
    input ?? {},
    "renew input",
  );
  return { ...wait, operation: await submitRenew(runtime, sandbox, forSeconds, as, wait.signal) };
}

export async function beginCapture(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  as = fresh(),
): Promise<Begun> {
  const wait = context.options(waitOptions, options);
  const { preserve } = parse(snapshotRequest, input ?? {}, "snapshot request");
  return {
    ...wait,
    operation: await submitCapture(context.runtime, sandbox, preserve, as, wait.signal),
  };
}

export async function beginDestroy(
  context: Context,
  sandbox: SandboxActor,
  options: unknown,
  as = fresh(),
): Promise<Begun> {
  const { storage = context.storage, ...wait } = context.options(destroyOptions, options);
  return {
    ...wait,
    operation: await submitDestroy(context.runtime, sandbox, storage, as, wait.signal),
  };
}

export async function beginDelete(
  context: Context,
  actor: StoredActor<StoredKind>,
  options: unknown,
  as = fresh(),
): Promise<Begun> {
  const wait = context.options(waitOptions, options);
  return { ...wait, operation: await submitDelete(context.runtime, actor, as, wait.signal) };
}

export function beginVolume(
  context: Context,
  input: unknown,
  options: unknown,
  { submission, ...as } = fresh(),
): Begun {
  const { runtime } = context;
  const wait = context.options(waitOptions, options);
  const request = { ...parse(volumeInput, input ?? {}, "volume input"), submission };
  storedPort(runtime, "volume");
  const plan = planMake(runtime, "volume", submission, {}, async (call) =>
    runtime.session.volumes?.create(request, call),
  );
  return { ...wait, operation: new Operation(runtime, plan, as).begin() };
}

export function beginBuild(
  context: Context,
  input: unknown,
  options: unknown,
  { submission, ...as } = fresh(),
): Begun {
  const { runtime } = context;
  const wait = context.options(waitOptions, options);
  const { source, resources } = parse(buildInput, input, "image build input");
  const request = { submission, source: source.value, resources };
  storedPort(runtime, "image");
  const plan = planMake(runtime, "image", submission, {}, async (call) =>
    runtime.session.images?.build(request, call),
  );
  return { ...wait, operation: new Operation(runtime, plan, as).begin() };
}
