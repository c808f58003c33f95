// Removing what Beachside made for its own purposes. It works while the client is closing.
import { restate } from "../../actors/failures.js";
import { submitDestroy } from "../../actors/operations/destroy.js";
import { submitDelete } from "../../actors/operations/stored.js";
import { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import type { ImageReference, SnapshotReference } from "../../contract/references.js";
import type { StoragePolicy } from "../../contract/values.js";
import type { Context } from "../context.js";
import { freshSubmission } from "../operation/begun.js";

export async function scrapStored(
  context: Context,
  reference: ImageReference | SnapshotReference,
): Promise<void> {
  const actor = context.stored(reference.kind, reference);
  await (await submitDelete(context.runtime, actor, freshSubmission(), undefined)).wait();
}

/** Destroys a sandbox, with the image that was built for it alone. */
export async function scrap(
  context: Context,
  sandbox: SandboxActor,
  storage: StoragePolicy = "allow-unconfirmed",
): Promise<void> {
  const destroy = await submitDestroy(
    context.runtime,
    sandbox,
    storage,
    freshSubmission(),
    undefined,
  );
  for (const kept of (await destroy.wait()).retainedResources)
    if (kept.kind === "image") await scrapStored(context, kept);
}

/** Removes what a failed create or capture says that it left behind. */
export async function scrapOutcome(context: Context, error: unknown): Promise<void> {
  const { sandbox, snapshot, image } = (error instanceof BeachsideError && error.outcome) || {};
  if (sandbox) await scrap(context, SandboxActor.for(context.runtime, sandbox.id));
  for (const stored of [snapshot, image]) if (stored) await scrapStored(context, stored);
}

/** Waits for a create that nobody wants any more to show what it made, and removes that. */
export function scrapCreation(
  context: Context,
  creation: { wait(): Promise<{ sandbox: SandboxActor }> },
): Promise<void> {
  return creation.wait().then(
    ({ sandbox }) => scrap(context, sandbox),
    (error: unknown) => scrapOutcome(context, error),
  );
}

/** The error without its `outcome`, for when what that names is being removed. */
export function withoutOutcome(error: unknown): unknown {
  if (!(error instanceof BeachsideError && error.outcome)) return error;
  const message = error.message.replace(/ Reopen error\.outcome\.sandbox [^.]*\./, "");
  return restate(error, { message, outcome: undefined });
}
