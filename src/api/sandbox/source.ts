// The `from` option of pools, maps and snapshot builds.
import * as z from "zod";
import { THROW_AWAY } from "../../contract/lifetimes.js";
import type { SnapshotReference } from "../../contract/references.js";
import type { Context } from "../context.js";
import type { CreateCall, CreateInput, RestoreInput } from "./create.js";

/** Where new sandboxes come from. */
export interface SourceOptions {
  /** A snapshot, its reference, or a create's input. By default, the connection's image. */
  from?: { readonly reference: SnapshotReference } | SnapshotReference | CreateInput | undefined;
  /** More input for each sandbox, such as the labels and `env` of a snapshot's copies. */
  input?: RestoreInput | undefined;
}

const fields = z.custom<Record<string, unknown>>(
  (value) => typeof value === "object" && value !== null && !Array.isArray(value),
  "expected a snapshot, its reference, or the input of a create",
);

export const sourceOptions = { from: fields.default({}), input: fields.default({}) };

/** Unless the caller names a lifecycle, the sandboxes expire soon after this client ends. */
export function createCallFor(
  context: Context,
  { from, input }: Record<"from" | "input", Record<string, unknown>>,
  usual: CreateInput["lifecycle"] = THROW_AWAY,
): Pick<CreateCall, "input" | "snapshot"> {
  const reference = "kind" in from ? from : from.reference;
  const given = reference === undefined ? { ...from, ...input } : input;
  const lifecycle = given.lifecycle ?? (context.runtime.declares.expiry && usual);
  return {
    input: { ...given, lifecycle },
    snapshot: reference === undefined ? undefined : context.stored("snapshot", reference),
  };
}
