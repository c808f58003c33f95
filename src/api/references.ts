// Turns what an application saved back into an actor.
import { isDeepStrictEqual } from "node:util";
import { refusal } from "../actors/failures.js";
import type { Runtime } from "../actors/runtime.js";
import { SandboxActor } from "../actors/sandbox.js";
import { StoredActor, storedPort } from "../actors/stored.js";
import { parse } from "../contract/parse.js";
import { REFERENCE_VERSION, type References, referenceSchemas } from "../contract/references.js";
import type { StoredKind } from "../contract/states.js";

/** Checks that a saved reference is whole, of the right kind, and from this scope. */
export function referenceOf<Kind extends keyof References>(
  { origin: { provider, apiGeneration, scope } }: Runtime,
  kind: Kind,
  given: unknown,
): References[Kind] {
  const invalid = (problem: string): Error =>
    refusal("INVALID_ARGUMENT", `Invalid ${kind} reference: ${problem}`);
  if (typeof given !== "object" || given === null)
    throw invalid("expected the whole saved reference as an object, not an id or JSON text.");
  const version = "version" in given && given.version;
  if (typeof version === "number" && version > REFERENCE_VERSION)
    throw invalid(`its format is ${version}, from a newer Beachside. Upgrade to open it.`);
  const reference = parse(referenceSchemas[kind], given, `${kind} reference`);
  const [theirs, ours] = [
    `${reference.provider} ${reference.apiGeneration}`,
    `${provider} ${apiGeneration}`,
  ];
  if (theirs !== ours)
    throw invalid(`it is for ${theirs}, and this client is connected to ${ours}.`);
  if (isDeepStrictEqual(reference.scope, scope)) return reference;
  throw invalid(
    `it belongs to the scope ${JSON.stringify(reference.scope)}, and this client's is ${JSON.stringify(scope)}. Connect with the settings that made it.`,
  );
}

/** The reference that an id stands for. Anything else is returned as it is. */
export function named({ origin }: Runtime, kind: "sandbox" | StoredKind, given: unknown): unknown {
  if (typeof given !== "string" || given.startsWith("{")) return given;
  return { ...origin, kind, id: given, ownership: "unknown", facts: {} };
}

export const sandboxOf = (runtime: Runtime, reference: unknown): SandboxActor =>
  SandboxActor.for(runtime, referenceOf(runtime, "sandbox", reference).id);

export function storedOf<Kind extends StoredKind>(
  runtime: Runtime,
  kind: Kind,
  reference: unknown,
): StoredActor<Kind> {
  storedPort(runtime, kind);
  return StoredActor.for(runtime, kind, referenceOf(runtime, kind, reference));
}
