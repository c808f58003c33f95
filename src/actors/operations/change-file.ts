import type { BeachsideError } from "../../contract/errors.js";
import type { FileChange } from "../../contract/files.js";
import { ignore } from "../notify.js";
import { neverSent } from "../failures.js";
import { fingerprintOf, randomSubmission } from "../identity.js";
import { Operation } from "../operation.js";
import type { Plan, Ticket } from "../plan.js";
import type { SandboxActor } from "../sandbox.js";
import { claimed, readClaim, ticketFor } from "./claim.js";

/** A copy or a removal takes as long as its files need. Its record shows whether it still runs. */
const BUDGET_SECONDS = 86_400;

/** `change` is absent when recovered. */
export function planChange(
  sandbox: SandboxActor,
  ticket: Ticket,
  change?: FileChange,
): Plan<undefined> {
  const identity = { id: ticket.submission, fingerprint: String(ticket.token.fingerprint) };
  const stage = claimed(sandbox, identity, ticket.token, {
    name: "change",
    held: true,
    budgetSeconds: BUDGET_SECONDS,
    observe: readClaim(sandbox, identity),
    async send(signal) {
      const given = change ?? neverSent();
      try {
        await sandbox.mutateGuest(({ files }, call) => files.change(identity, given, call), {
          signal,
        });
        return "done";
      } catch (error) {
        // A partial effect is a definite answer from the sandbox, not a lost reply.
        if ((error as BeachsideError).effect !== "partial") throw error;
        return { failed: error as BeachsideError };
      }
    },
  });
  const details = (): object => ({ path: change?.path });
  return { kind: "file", resource: sandbox, stages: [stage], details, result: ignore, ...ticket };
}

export async function changeFile(
  sandbox: SandboxActor,
  change: FileChange,
  signal?: AbortSignal,
): Promise<void> {
  await sandbox.running(signal);
  const id = randomSubmission();
  // The contents are left out, or a saved reference would let anyone test guesses at them.
  const fingerprint = fingerprintOf(id, [change.kind, change.path]);
  const ticket = ticketFor(sandbox, { id }, { change: change.kind, fingerprint });
  await Operation.begin(planChange(sandbox, ticket, change)).wait({ signal });
}
