// The lower-level calls, for applications that keep their own record of what they have submitted.
import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import { submissionFor } from "../../actors/identity.js";
import type { Submission } from "../../actors/plan.js";
import { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import { parse } from "../../contract/parse.js";
import type {
  ImageReference,
  RecoveryReference,
  SandboxReference,
  SnapshotReference,
  VolumeReference,
} from "../../contract/references.js";
import type { Listing } from "../../contract/reports.js";
import type { OperationKind, SandboxState } from "../../contract/states.js";
import type { StoragePolicy } from "../../contract/values.js";
import { beginExec, type ExecInput } from "../command/exec.js";
import type { Context } from "../context.js";
import { beginBuild, type ImageBuildInput } from "../image/build.js";
import type { ListOptions, SignalOptions } from "../options.js";
import { beginCreate, type CreateInput, type RestoreInput } from "../sandbox/create.js";
import { presentCapture, presentSandbox } from "../sandbox/handle.js";
import { beginDestroy, beginRenew, beginResume, beginSuspend } from "../sandbox/lifecycle.js";
import { list } from "../sandbox/list.js";
import { callback, key, signalOptions } from "../schemas.js";
import { beginCapture, type SnapshotRequest } from "../snapshot/capture.js";
import { beginDelete } from "../stored/handle.js";
import { beginVolume, type VolumeInput } from "../volume/manager.js";
import type { OperationHandle } from "./handle.js";
import { type OperationResults, recovered } from "./recover.js";

interface OnSandbox {
  sandbox: SandboxReference;
}

/** The input of each kind of operation that can be prepared. */
export interface OperationInputs {
  create: CreateInput;
  restore: RestoreInput & { snapshot: SnapshotReference };
  exec: ExecInput & OnSandbox;
  suspend: OnSandbox;
  resume: OnSandbox;
  renew: OnSandbox & { forSeconds?: number | undefined };
  capture: OnSandbox & SnapshotRequest;
  destroy: OnSandbox & { storage?: StoragePolicy | undefined };
  "snapshot.delete": { snapshot: SnapshotReference };
  "volume.create": VolumeInput;
  "volume.delete": { volume: VolumeReference };
  "image.build": ImageBuildInput;
  "image.delete": { image: ImageReference };
}

/** A checked mutation that has not been sent. It can be submitted once. */
export interface PreparedAttempt<Kind extends keyof OperationInputs> {
  readonly kind: Kind;
  /**
   * Sends it under `identity`, a string of yours that names this one attempt. `beforeSubmit` runs
   * last before that: store the reference it gets. If it returns false, nothing is sent and the
   * result is null. If it throws, nothing is sent either.
   */
  submit(
    identity: string,
    options?: SignalOptions & {
      beforeSubmit?: ((reference: RecoveryReference<Kind>) => unknown) | undefined;
    },
  ): Promise<OperationHandle<OperationResults[Kind], Kind> | null>;
}

/** `client.operations`. */
export interface OperationManager {
  /** One page of the scope's sandboxes, as ids and states. */
  inventory(options?: ListOptions): Promise<Listing<{ id: string; state: SandboxState }>>;
  /** Checks an operation, sending no mutation, and gives an attempt that can be submitted once. */
  prepare<Kind extends keyof OperationInputs>(
    kind: Kind,
    input: OperationInputs[Kind],
    options?: SignalOptions,
  ): Promise<PreparedAttempt<Kind>>;
  /** Reads the evidence once. Gives the result, or null while it is not known. */
  observe<Kind extends OperationKind>(
    reference: RecoveryReference<Kind>,
    options?: SignalOptions,
  ): Promise<OperationResults[Kind] | null>;
}

type Fields = Record<string, unknown>;
type Begin<Subject = Fields> = (
  context: Context,
  subject: Subject,
  options: Fields,
  as: Submission & { readonly identity: string },
) => Promise<{ submitted(): Promise<unknown> }>;

const sandboxIn = (context: Context, reference: unknown): SandboxActor =>
  SandboxActor.for(context.runtime, context.reference("sandbox", reference).id);

const deleting =
  (kind: "snapshot" | "volume" | "image"): Begin =>
  (context, { [kind]: reference, ...rest }, options, as) =>
    beginDelete(context, context.stored(kind, reference), { ...rest, ...options }, as);

const onSandbox =
  (begin: Begin<SandboxActor>): Begin =>
  (context, { sandbox, ...rest }, options, as) =>
    begin(context, sandboxIn(context, sandbox), { ...rest, ...options }, as);

const BEGIN: Record<keyof OperationInputs, Begin> = {
  create: (context, input, options, prepared) =>
    beginCreate(context, { input, prepared }, options, presentSandbox),
  restore: (context, { snapshot, ...input }, options, prepared) =>
    beginCreate(
      context,
      { input, prepared, snapshot: context.stored("snapshot", snapshot) },
      options,
      presentSandbox,
    ),
  exec: (context, { sandbox, ...input }, options, prepared) =>
    beginExec(context, sandboxIn(context, sandbox), { input, prepared, waits: false }, options),
  suspend: onSandbox(beginSuspend),
  resume: onSandbox(beginResume),
  destroy: onSandbox(beginDestroy),
  renew: (context, { sandbox, ...input }, options, as) =>
    beginRenew(context, sandboxIn(context, sandbox), input, options, as),
  capture: (context, { sandbox, ...input }, options, as) =>
    beginCapture(context, sandboxIn(context, sandbox), input, options, presentCapture, as),
  "volume.create": beginVolume,
  "image.build": beginBuild,
  "snapshot.delete": deleting("snapshot"),
  "volume.delete": deleting("volume"),
  "image.delete": deleting("image"),
};

const kinds = z.enum(Object.keys(BEGIN));
const fields = z.record(z.string(), z.unknown());
const submitOptions = signalOptions.extend({
  beforeSubmit: callback<(reference: RecoveryReference) => unknown>().optional(),
});

async function prepare<Kind extends keyof OperationInputs>(
  context: Context,
  kind: Kind,
  given: unknown,
  options: unknown,
): Promise<PreparedAttempt<Kind>> {
  const checking = context.options(signalOptions, options);
  parse(kinds, kind, "operation kind");
  const input = parse(fields, given, `${kind} input`);
  const begin: Begin = BEGIN[kind];
  await begin(context, input, checking, {
    submission: "0".repeat(24),
    identity: "-",
    rehearsal: true,
  });

  let used = false;
  return {
    kind,
    async submit(identity, submitting) {
      const { beforeSubmit: hook, ...wait } = context.options(submitOptions, submitting);
      const submission = submissionFor(
        context.runtime.origin.scope,
        `attempt ${kind}`,
        parse(key, identity, "identity"),
      );
      if (used)
        throw refusal(
          "CONFLICT",
          "This attempt was already submitted. Observe it, or prepare another.",
        );
      used = true;
      let vetoed = false;
      const beforeSubmit = async (reference: RecoveryReference): Promise<void> => {
        try {
          vetoed = (await hook?.(reference)) === false;
        } catch (cause) {
          throw new BeachsideError(
            "INTERNAL",
            "beforeSubmit threw (see this error's cause), so nothing was sent.",
            { effect: "none", cause },
          );
        }
        if (vetoed) throw refusal("CONFLICT", "beforeSubmit returned false, so nothing was sent.");
      };
      const begun = await begin(context, input, wait, { submission, identity, beforeSubmit });
      return (begun.submitted() as Promise<OperationHandle<OperationResults[Kind], Kind>>).catch(
        (error: unknown) => (vetoed ? null : Promise.reject(error)),
      );
    },
  };
}

export function operationManager(context: Context): OperationManager {
  return {
    async inventory(options) {
      const page = await list(context, options);
      return { ...page, items: page.items.map(({ id, state }) => ({ id, state })) };
    },
    prepare: (kind, input, options) => prepare(context, kind, input, options),
    async observe(reference, options) {
      context.options(signalOptions, options);
      return (await recovered(context, reference).observe(options)) as never;
    },
  };
}
