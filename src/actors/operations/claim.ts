// Shared by the mutations that the guest runs once by means of a claim.
import { basename } from "node:path/posix";
import { BeachsideError } from "../../contract/errors.js";
import type { ClaimStatus, Identity } from "../../contract/guest.js";
import type { Command } from "../../contract/values.js";
import { HOLD_SECONDS, holdFor } from "../backoff.js";
import { isInterruption, restate } from "../failures.js";
import type { Evidence, Stage, Ticket, Token } from "../plan.js";
import type { SandboxActor } from "../sandbox.js";

/** A guest keeps a claim for a day. After that, having none does not show that nothing ran. */
const PROVABLE_MS = 23 * 3_600_000;

/** In its token, `input` is the fingerprint, and `at` is when it was first sent. */
export function ticketFor(sandbox: SandboxActor, identity: Identity, more: Token): Ticket {
  const { id: submission, fingerprint: input, sender } = identity;
  const named = { ...(input && { input }), ...(sender && { sender }) };
  return { submission, token: { sandbox: sandbox.id, at: Date.now(), ...named, ...more } };
}

export function identityIn({ submission: id, token: { input, sender } }: Ticket): Identity {
  return { id, fingerprint: input?.toString(), sender: sender?.toString() };
}

/** Completes a stage. The guest refuses a duplicate, so it can be repeated, or barred for good. */
export function claimed(sandbox: SandboxActor, as: Identity, { at }: Token, stage: Stage): Stage {
  const bar = async (signal: AbortSignal): Promise<Evidence | "barred"> =>
    (await sandbox.readGuest(({ claims }, call) => claims.bar(as, call), { signal }))
      ? "barred"
      : stage.observe(signal, false, false);
  return { repeatable: true, ...(Date.now() - Number(at) < PROVABLE_MS && { bar }), ...stage };
}

function judge(status: ClaimStatus | null): Evidence {
  if (!status) return "absent";
  if (status.state === "failed") return { failed: status.error };
  if (status.state === "done") return "done";
  if (status.state === "running") return "pending";
  const [effect, problem] =
    status.state === "barred"
      ? (["none", "never reached the sandbox, and can no longer take effect"] as const)
      : (["unknown", "was killed in the sandbox before it left a result"] as const);
  return { failed: new BeachsideError("UNAVAILABLE", `The call ${problem}.`, { effect }) };
}

/** The `observe` of a stage whose result is in its claim: a file change or a process control. */
export function readClaim(sandbox: SandboxActor, identity: Identity): Stage["observe"] {
  return async (signal, _accepted, holds) => {
    const hold = holds ? HOLD_SECONDS : 0;
    const status = await sandbox.readGuest(
      ({ claims }, call, attempt) => claims.observe(identity, holdFor(attempt, hold), call),
      { signal, extraSeconds: hold },
    );
    return judge(status);
  };
}

/** Handles a failed read. If the sandbox has stopped, the command is over and the wait ends. */
export function whenStopped(sandbox: SandboxActor, error: BeachsideError): Evidence {
  // The guest itself has answered, from its record of a refusal.
  if (error.effect === "none" && error.reason !== undefined) return { failed: error };
  if (isInterruption(error) || sandbox.isNew || sandbox.allows("use")) throw error;
  const message = `The command's result cannot be read from sandbox ${sandbox.id}: ${sandbox.fate}.${sandbox.because}`;
  return { failed: restate(sandbox.refuse("use"), { message, effect: "unknown" }) };
}

/** The program's name, for events. A script's first word may assign a secret, so must be plain. */
export function programOf(command: Command): string {
  if (command.kind === "argv") return basename(command.argv[0] ?? "");
  return basename(/^\s*([\w./+-]{1,200})(\s|$)/.exec(command.script)?.[1] ?? "sh");
}
