// A delete hides the sandbox at once, removes its machine soon, and purges its data hours later.
import type { Route } from "../kit/http.js";
import type { Account } from "./account.js";
import { BoatRefusal, hex, notFound, success } from "./envelopes.js";

const PURGE_MS = 6 * 3_600_000;

interface Deletion {
  readonly id: string;
  readonly targetId: string;
  readonly requestedAt: number;
}

function deletionView(account: Account, { id, targetId, requestedAt }: Deletion): object {
  const purgeAt = new Date(requestedAt + PURGE_MS);
  const isPurged = purgeAt.getTime() <= account.kit.clock.now();
  const stored = isPurged
    ? { status: "completed", stage: "completed", completedAt: purgeAt }
    : { status: "blocked", stage: account.switches.deletionRestsAt, expectedBy: purgeAt };
  return {
    id,
    kind: "sandbox",
    targetId,
    reason: "explicit",
    attemptCount: 1,
    requestedAt: new Date(requestedAt),
    completedAt: null,
    ...(account.sandboxes.has(targetId) ? { status: "processing", stage: "removing" } : stored),
  };
}

export function deletionRoutes(route: Route, account: Account): void {
  const { kit } = account;
  const byId = new Map<string, Deletion>();
  const byTarget = new Map<string, Deletion>();

  const begin = (targetId: string): Deletion => {
    const sandbox = account.find(targetId);
    if (sandbox.blueprint.foreign)
      throw new BoatRefusal(403, "owner_only", "Only its creator can delete a sandbox.");
    const deletion = { id: `bdop_${hex(32)}`, targetId, requestedAt: kit.clock.now() };
    byId.set(deletion.id, deletion);
    byTarget.set(targetId, deletion);
    sandbox.markDeleted();
    kit.transitions.begin(() => account.remove(sandbox));
    kit.effect("destroy", targetId);
    return deletion;
  };

  route("DELETE /sandboxes/:id", "destroy", (c) => {
    const id = c.req.param("id") ?? "";
    if (c.req.header("x-ascii-confirm-delete") !== id) {
      const message = "Send X-Ascii-Confirm-Delete with the sandbox's id.";
      const details = { targetId: id };
      throw new BoatRefusal(409, "delete_confirmation_required", message, { details });
    }
    const operation = deletionView(account, byTarget.get(id) ?? begin(id));
    return success("sandbox.deleting", { operation }, 202);
  });

  route("GET /deletion-operations/:id", "read", (c) => {
    if (!account.switches.readsDeletions)
      throw new BoatRefusal(403, "api_key_action_forbidden", "The key lacks account.read.");
    const deletion = byId.get(c.req.param("id") ?? "");
    if (!deletion) throw notFound("Deletion operation");
    return success("deletion.operation", { operation: deletionView(account, deletion) });
  });
}
