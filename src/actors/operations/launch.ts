// Shared by the mutations that the guest runs once by means of a claim.
import { basename } from "node:path/posix";
import type { BeachsideError } from "../../contract/errors.js";
import type { Identity } from "../../contract/guest.js";
import type { Command } from "../../contract/values.js";
import { isInterruption, restate } from "../failures.js";
import type { Evidence, Stage, Token } from "../plan.js";
import type { SandboxActor } from "../sandbox.js";

/** A guest keeps a claim for a day. After that, having none does not show that nothing ran. */
const PROVABLE_MS = 23 * 3_600_000;

/** The token of such a mutation. `input` is the fingerprint, and `at` is when it was first sent. */
export function tokenFor(sandbox: SandboxActor, { fingerprint, sender }: Identity): Token {
  const at = Date.now();
  return {
    sandbox: sandbox.id,
    at,
    ...(fingerprint && { input: fingerprint }),
    ...(sender && { sender }),
  };
}

export function identityIn(submission: string, { input, sender }: Token): Identity {
  return { id: submission, fingerprint: input?.toString(), sender: sender?.toString() };
}

/** The guest refuses a duplicate, so the stage can be repeated, or barred for good. */
export function onClaim(
  sandbox: SandboxActor,
  identity: Identity,
  { at }: Token,
  observe: (signal: AbortSignal) => Promise<Evidence>,
): Pick<Stage, "repeatable" | "bar"> {
  const bar = async (signal: AbortSignal): Promise<Evidence | "barred"> =>
    (await sandbox.readGuest(({ claims }, call) => claims.bar(identity, call), { signal }))
      ? "barred"
      : observe(signal);
  return { repeatable: true, ...(Date.now() - Number(at) < PROVABLE_MS && { bar }) };
}

/** Handles a failed read. If the sandbox has stopped, the command is over and the wait ends. */
export function whenStopped(sandbox: SandboxActor): (error: BeachsideError) => Evidence {
  return (error) => {
    // The guest itself has answered, from its record of a refusal.
    if (error.effect === "none" && error.reason !== undefined) return { failed: error };
    if (isInterruption(error) || sandbox.isNew || sandbox.allows("use")) throw error;
    const message = `The command's result cannot be read from sandbox ${sandbox.id}: ${sandbox.fate}.${sandbox.because}`;
    return { failed: restate(sandbox.refuse("use"), { message, effect: "unknown" }) };
  };
}

/**
 * The program's name, for events. A script's first word may assign a secret, so it is used only if
 * it is a plain word.
 */
export function programOf(command: Command): string {
  if (command.kind === "argv") return basename(command.argv[0] ?? "");
  return basename(/^\s*([\w./+-]{1,200})(\s|$)/.exec(command.script)?.[1] ?? "sh");
}
