import { BeachsideError } from "../../contract/errors.js";
import type { ResourceReference } from "../../contract/references.js";
import type { SandboxState, StoredState } from "../../contract/states.js";
import { hasCode, isRetryable } from "../failures.js";
import type { Evidence, Stage, Ticket } from "../plan.js";
import type { NativeRecord, ResourceActor } from "../resource.js";

interface Removal<Native> {
  readonly name: string;
  readonly remove: (record: Native) => Promise<unknown>;
  /** For providers whose reads lose a resource before it is gone. */
  readonly isTornDown?: (signal?: AbortSignal) => Promise<boolean>;
  /** For providers that push an event on deletion, which saves polling. */
  readonly hearsGone?: (signal?: AbortSignal) => Promise<boolean>;
}

/** The stage that destroys a sandbox, or deletes a snapshot, volume or image. A repeat is harmless. */
export function removalStage<State extends SandboxState | StoredState, Native extends NativeRecord>(
  actor: ResourceActor<State, Native> & { readonly reference: ResourceReference },
  { submission, token }: Ticket,
  { name, remove, isTornDown, hearsGone }: Removal<Native>,
): Stage {
  const before = actor.state;
  let wasSound = !actor.isNew && before !== "failed";
  const observe = async (
    signal: AbortSignal | undefined,
    isAnswered: boolean,
    holds = false,
  ): Promise<Evidence> => {
    if (holds && (await hearsGone?.(signal))) {
      actor.report(actor.sight(null), submission);
      return "done";
    }
    const sighting = await actor.poll(signal);
    const { state } = sighting;
    // Reads missed it before the request too, so they cannot show that the request arrived.
    if (before === "deleted" && !sighting.record && !isAnswered) return "absent";
    if (state === "deleted" || state === "deleting") {
      const isGone = state === "deleted" && ((await isTornDown?.(signal)) ?? true);
      actor.report({ ...sighting, state: isGone ? state : ("deleting" as State) }, submission);
      wasSound = true;
      return isGone ? "done" : "pending";
    }
    if (state === "outcome-unknown" && state !== before) actor.report(sighting, submission);
    if (state !== "failed" || !wasSound) return "absent";
    const message = `The provider failed to ${name} ${actor.kind} ${actor.id}, which remains.${actor.because}`;
    const outcome = { [actor.kind]: actor.reference };
    return { failed: new BeachsideError("UNAVAILABLE", message, { effect: "partial", outcome }) };
  };
  const send = async (): Promise<Evidence> => {
    // It is going or gone already.
    if (token.joined || !actor.record) return actor.isOver ? "done" : "pending";
    try {
      await remove(actor.record);
      return "pending";
    } catch (error) {
      // Perhaps it expired, or someone else was quicker. Only a read can confirm it.
      const mayBeGone =
        hasCode(error, "NOT_FOUND") ||
        (actor.isOver && hasCode(error, "CONFLICT", "INVALID_ARGUMENT") && !isRetryable(error));
      const evidence = mayBeGone ? await observe(undefined, true) : "absent";
      if (evidence === "absent") throw error;
      return evidence;
    }
  };
  return { name, send, observe, repeatable: true };
}
