import { BeachsideError } from "../../contract/errors.js";
import type { FileChange } from "../../contract/files.js";
import type { ClaimStatus } from "../../contract/guest.js";
import { fingerprintOf, randomSubmission } from "../identity.js";
import { Operation } from "../operation.js";
import type { Evidence, Plan, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { neverSent } from "./stored.js";

const HOLD_SECONDS = 20;
/** A copy or a removal takes as long as its files need. Its record shows whether it still runs. */
const BUDGET_SECONDS = 86_400;

/** A sandbox keeps a record for a day. After that, its absence proves nothing. */
const RECORD_MS = 23 * 3_600_000;

function judge(status: ClaimStatus | null): Evidence {
  if (!status) return "absent";
  if (status.state === "failed") return { failed: status.error };
  if (status.state === "done") return "done";
  if (status.state === "running") return "pending";
  const [effect, problem] =
    status.state === "barred"
      ? (["none", "never reached the sandbox, and can no longer take effect"] as const)
      : (["unknown", "was killed in the sandbox before it left a result"] as const);
  return { failed: new BeachsideError("UNAVAILABLE", `The change ${problem}.`, { effect }) };
}

/** `change` is absent when recovered. */
export function planFileChange(
  sandbox: SandboxActor,
  submission: string,
  token: Token,
  change?: FileChange,
): Plan<undefined> {
  const identity = { id: submission, fingerprint: String(token.fingerprint) };
  const observe = (signal: AbortSignal, hold: number): Promise<Evidence> =>
    sandbox
      .readGuest(
        ({ claims }, call, attempt) => claims.observe(identity, attempt === 0 ? hold : 0, call),
        { signal, extraSeconds: hold },
      )
      .then(judge);
  return {
    kind: "file",
    submission,
    token,
    stages: [
      {
        name: "change",
        held: true,
        repeatable: true,
        budgetSeconds: BUDGET_SECONDS,
        send: (signal) =>
          sandbox
            .mutateGuest(({ files }, call) => files.change(identity, change ?? neverSent(), call), {
              signal,
            })
            .then(
              () => "done",
              // A partial effect is the sandbox's own answer, and no lost reply.
              (error: BeachsideError) =>
                error.effect === "partial" ? { failed: error } : Promise.reject(error),
            ),
        observe: (signal, _accepted, holds) => observe(signal, holds ? HOLD_SECONDS : 0),
        bar: async (signal) =>
          Date.now() - Number(token.at) < RECORD_MS &&
          (await sandbox.readGuest(({ claims }, call) => claims.bar(identity, call), { signal }))
            ? "barred"
            : observe(signal, 0),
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
  // Not of the contents, which a saved reference would then let anyone guess at.
  const fingerprint = fingerprintOf(submission, [change.kind, change.path]);
  const token = { sandbox: sandbox.id, change: change.kind, fingerprint, at: Date.now() };
  const plan = planFileChange(sandbox, submission, token, change);
  await new Operation(runtime, plan).begin().wait({ signal });
}
