// The lower-level calls, for applications that keep their own record of what they have submitted.
import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import { submissionFor } from "../../actors/identity.js";
import type { Sending } from "../../actors/plan.js";
import type { Runtime } from "../../actors/runtime.js";
import type { SandboxActor } from "../../actors/sandbox.js";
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
import type { OperationKind, SandboxState, StoredKind } from "../../contract/states.js";
import type { StoragePolicy } from "../../contract/values.js";
import { beginExec, type ExecInput } from "../command/exec.js";
import { beginBuild, type ImageBuildInput } from "../image/build.js";
import {
  type ListOptions,
  optionsOf,
  signalOf,
  signalOptions,
  type SignalOptions,
} from "../options.js";
import { sandboxOf, storedOf } from "../references.js";
import { beginCreate, type CreateInput, type RestoreInput } from "../sandbox/create.js";
import { beginDestroy, beginRenew, beginResume, beginSuspend } from "../sandbox/lifecycle.js";
import { list } from "../sandbox/list.js";
import { callback, key } from "../schemas.js";
import { beginCapture, type SnapshotRequest } from "../snapshot/capture.js";
import { beginDelete } from "../stored/handle.js";
import { beginVolume, type VolumeInput } from "../volume/manager.js";
import { type Begun, submitted } from "./begun.js";
import type { OperationHandle } from "./handle.js";
import { type OperationResults, presenterOf, recovered } from "./recover.js";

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
type Begin<Subject = Runtime> = (
  subject: Subject,
  input: Fields,
  options: Fields,
  as: Sending,
) => Promise<Begun<unknown>>;

const onSandbox =
  (begin: Begin<SandboxActor>): Begin =>
  (runtime, { sandbox, ...input }, options, as) =>
    begin(sandboxOf(runtime, sandbox), input, options, as);

const deleting =
  (kind: StoredKind): Begin =>
  (runtime, { [kind]: reference, ...rest }, options, as) =>
    beginDelete(storedOf(runtime, kind, reference), { ...rest, ...options }, as);

const BEGIN: Record<keyof OperationInputs, Begin> = {
  create: (runtime, input, options, as) => beginCreate(runtime, { input, as }, options),
  restore: (runtime, { snapshot, ...input }, options, as) =>
    beginCreate(runtime, { input, as, snapshot: storedOf(runtime, "snapshot", snapshot) }, options),
  exec: onSandbox((box, input, wait, as) => beginExec(box, { input, as, waits: false }, wait)),
  suspend: onSandbox((box, rest, wait, as) => beginSuspend(box, { ...rest, ...wait }, as)),
  resume: onSandbox((box, rest, wait, as) => beginResume(box, { ...rest, ...wait }, as)),
  destroy: onSandbox((box, rest, wait, as) => beginDestroy(box, { ...rest, ...wait }, as)),
  renew: onSandbox(beginRenew),
  capture: onSandbox(beginCapture),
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
  runtime: Runtime,
  kind: Kind,
  given: unknown,
  options: unknown,
): Promise<PreparedAttempt<Kind>> {
  const checking = optionsOf(runtime, signalOptions, options);
  parse(kinds, kind, "operation kind");
  const input = parse(fields, given, `${kind} input`);
  const begin: Begin = BEGIN[kind];
  const rehearsal = { submission: "0".repeat(24), identity: "-", rehearsal: true };
  await begin(runtime, input, checking, rehearsal);

  let used = false;
  const submit: PreparedAttempt<Kind>["submit"] = async (identity, submitting) => {
    const { beforeSubmit: hook, ...wait } = optionsOf(runtime, submitOptions, submitting);
    parse(key, identity, "identity");
    const submission = submissionFor(runtime.origin.scope, `attempt ${kind}`, identity);
    const spent = "This attempt was already submitted. Observe it, or prepare another.";
    if (used) throw refusal("CONFLICT", spent);
    used = true;
    let vetoed = false;
    const beforeSubmit = async (reference: RecoveryReference): Promise<void> => {
      try {
        vetoed = (await hook?.(reference)) === false;
      } catch (cause) {
        const message = "beforeSubmit threw (see this error's cause), so nothing was sent.";
        throw new BeachsideError("INTERNAL", message, { effect: "none", cause });
      }
      if (vetoed) throw refusal("CONFLICT", "beforeSubmit returned false, so nothing was sent.");
    };
    const begun = begin(runtime, input, wait, { submission, identity, beforeSubmit });
    return submitted(begun, presenterOf(kind) as never).catch((error: unknown) =>
      vetoed ? null : Promise.reject(error),
    ) as never;
  };
  return { kind, submit };
}

export function operationManager(runtime: Runtime): OperationManager {
  return {
    async inventory(options) {
      const page = await list(runtime, options);
      return { ...page, items: page.items.map(({ id, state }) => ({ id, state })) };
    },
    prepare: (kind, input, options) => prepare(runtime, kind, input, options),
    async observe(reference, options) {
      signalOf(runtime, options);
      return (await recovered(runtime, reference).observe(options)) as never;
    },
  };
}
