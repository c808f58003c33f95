import type { BeachsideError } from "../../contract/errors.js";
import type { FileChange } from "../../contract/files.js";
import { fingerprintOf, randomSubmission } from "../identity.js";
import { Operation } from "../operation.js";
import type { Plan, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { recordedByClaim } from "./claim.js";
import { neverSent } from "./stored.js";

/** A copy or a removal takes as long as its files need. Its record shows whether it still runs. */
const BUDGET_SECONDS = 86_400;

/** `change` is absent when recovered. */
export function planFileChange(
  sandbox: SandboxActor,
  submission: string,
  token: Token,
  change?: FileChange,
): Plan<undefined> {
  const identity = { id: submission, fingerprint: String(token.fingerprint) };
  return {
    kind: "file",
    submission,
    token,
    stages: [
      {
        name: "change",
        ...recordedByClaim(sandbox, identity, token),
        budgetSeconds: BUDGET_SECONDS,
        send: (signal) =>
          sandbox
            .mutateGuest(({ files }, call) => files.change(identity, change ?? neverSent(), call), {
              signal,
            })
            .then(
              () => "done",
              // A partial effect is a definite answer from the sandbox, not a lost reply.
              (error: BeachsideError) =>
                error.effect === "partial" ? { failed: error } : Promise.reject(error),
            ),
      },
    ],
    details: () => ({ path: change?.path }),
    resourceId: () => sandbox.id,
    result: () => undefined,
  };
}

export async function changeFile(
  runtime: Runtime,
  sandbox: SandboxActor,
  change: FileChange,
  signal: AbortSignal | undefined,
): Promise<void> {
  await sandbox.running(signal);
  const submission = randomSubmission();
  // The contents are left out, or a saved reference would let anyone test guesses at them.
  const fingerprint = fingerprintOf(submission, [change.kind, change.path]);
  const token = { sandbox: sandbox.id, change: change.kind, fingerprint, at: Date.now() };
  const plan = planFileChange(sandbox, submission, token, change);
  await new Operation(runtime, plan).begin().wait({ signal });
}
