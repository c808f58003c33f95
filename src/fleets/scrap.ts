// Removing what Beachside made for its own purposes. It works while the client is closing.
import { restate } from "../actors/failures.js";
import type { Operation } from "../actors/operation.js";
import type { Created } from "../actors/operations/create.js";
import { submitDestroy } from "../actors/operations/destroy.js";
import { submitDelete } from "../actors/operations/stored.js";
import { SandboxActor } from "../actors/sandbox.js";
import { StoredActor } from "../actors/stored.js";
import { BeachsideError } from "../contract/errors.js";
import type { StoredKind } from "../contract/states.js";
import type { StoragePolicy } from "../contract/values.js";

export async function scrapStored(actor: StoredActor<StoredKind>): Promise<void> {
  await (await submitDelete(actor)).wait();
}

/** Destroys a sandbox, with the image that was built for it alone. */
export async function scrap(
  sandbox: SandboxActor,
  storage: StoragePolicy = "allow-unconfirmed",
): Promise<void> {
  const { retainedResources } = await (await submitDestroy(sandbox, storage)).wait();
  for (const kept of retainedResources)
    if (kept.kind === "image") await scrapStored(StoredActor.for(sandbox.runtime, "image", kept));
}

/** Removes what a failed create or capture says that it left behind. */
export async function scrapOutcome(
  { runtime, plan: { resource } }: Operation<unknown>,
  error: unknown,
  sparesSandbox = false,
): Promise<void> {
  const { sandbox, snapshot, image } = (error instanceof BeachsideError && error.outcome) || {};
  // The create's own actor has the record that a destroy needs, even while reads miss the sandbox.
  if (sandbox && !sparesSandbox && resource instanceof SandboxActor) await scrap(resource);
  for (const stored of [snapshot, image])
    if (stored) await scrapStored(StoredActor.for(runtime, stored.kind, stored));
}

/** Waits for a create that nobody wants any more to show what it made, and removes that. */
export function scrapCreation(creation: Operation<Created>): Promise<void> {
  return creation.wait().then(
    ({ sandbox }) => scrap(sandbox),
    (error: unknown) => scrapOutcome(creation, error),
  );
}

/** The error without its `outcome`, for when what that names is being removed. */
export function withoutOutcome(error: unknown): unknown {
  if (!(error instanceof BeachsideError && error.outcome)) return error;
  const message = error.message.replace(/ Reopen error\.outcome\.sandbox [^.]*\./, "");
  return restate(error, { message, outcome: undefined });
}
