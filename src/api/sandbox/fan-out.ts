// Checks the input of the calls that make many sandboxes.
import * as z from "zod";
import { requireOffered } from "../../actors/operations/submit-create.js";
import type { Runtime } from "../../actors/runtime.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { THROW_AWAY } from "../../contract/lifetimes.js";
import { parse } from "../../contract/parse.js";
import type { SnapshotReference } from "../../contract/references.js";
import { preserveSchema } from "../../contract/settings.js";
import type { Preserve } from "../../contract/values.js";
import { fork } from "../../fleets/fork.js";
import { Supply } from "../../fleets/supply.js";
import { signalOf } from "../options.js";
import { storedOf } from "../references.js";
import { isRecord } from "../schemas.js";
import { type CreateCall, type CreateInput, orderCreate, type RestoreInput } from "./create.js";
import { dispose } from "./dispose.js";

/** Where new sandboxes come from. */
export interface SourceOptions {
  /** A snapshot, its reference, or a create's input. By default, the connection's image. */
  from?: { readonly reference: SnapshotReference } | SnapshotReference | CreateInput | undefined;
  /** More input for each sandbox, such as the labels and `env` of a snapshot's copies. */
  input?: RestoreInput | undefined;
}

/** How many forks to make, and their settings. None is inherited from the source. */
export interface ForkInput extends RestoreInput {
  /** Default 1, at most 1,000. */
  count?: number | undefined;
  /** What the forks must keep. Defaults to the connection's setting for snapshots. */
  preserve?: Preserve | undefined;
}

type Source = Record<"from" | "input", Record<string, unknown>>;

const fields = z.custom<Record<string, unknown>>(
  isRecord,
  "expected a snapshot, its reference, or the input of a create",
);
export const sourceOptions = { from: fields.default({}), input: fields.default({}) };
const forkInput = z.looseObject({
  count: z.int().min(1).max(1000).default(1),
  preserve: preserveSchema.optional(),
});

export function createCallFor(
  runtime: Runtime,
  { from, input }: Source,
): CreateCall<Source["input"]> {
  const reference = "kind" in from ? from : from.reference;
  if (reference === undefined) return { input: { ...from, ...input } };
  return { input, snapshot: storedOf(runtime, "snapshot", reference) };
}

/** Unless the caller names a lifecycle, the sandboxes expire soon after this client ends. */
export function supplyOf(runtime: Runtime, source: Source): Supply {
  const { input: given, snapshot } = createCallFor(runtime, source);
  const isThrowAway = given.lifecycle === undefined && runtime.declares.expiry !== undefined;
  const input = isThrowAway ? { ...given, lifecycle: THROW_AWAY } : given;
  return new Supply(runtime, {
    order: (signal) => orderCreate(runtime, { input, snapshot, signal }),
    dispose,
    isThrowAway,
  });
}

export async function beginFork(
  source: SandboxActor,
  given: unknown,
  options: unknown,
): ReturnType<typeof fork> {
  const { runtime } = source;
  const signal = signalOf(runtime, options);
  const { count, preserve, ...input } = parse(forkInput, given ?? {}, "fork input");
  // Before the capture, which may stop the source.
  const { request } = await orderCreate(runtime, { input, restores: true, signal });
  requireOffered(runtime, request, true);
  return fork(source, {
    count,
    preserve,
    signal,
    orderFrom: (snapshot) => orderCreate(runtime, { input, snapshot, signal }),
  });
}
