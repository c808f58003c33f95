// Making and deleting snapshots, volumes and images.
import type { Call } from "../../contract/call.js";
import { BeachsideError, type Outcome } from "../../contract/errors.js";
import type { StoredKind, StoredState } from "../../contract/states.js";
import { refusal } from "../failures.js";
import { Operation } from "../operation.js";
import type { Evidence, Plan, Stage, Submission, Token } from "../plan.js";
import type { Sighting } from "../resource.js";
import type { Runtime } from "../runtime.js";
import { type StoredActor, storedPort, type StoredRecords } from "../stored.js";
import { removalStage } from "./removal.js";
import { noteStored, storedFrom } from "./token.js";

type Make<Kind extends StoredKind> = (call: Call) => Promise<StoredRecords[Kind] | void>;

/** A recovered operation no longer has its input, and never sends its first request. */
export function neverSent(): never {
  throw refusal(
    "UNSUPPORTED",
    "A recovered operation does not hold its input. Make the call again.",
  );
}

export function allocated(actor: StoredActor<StoredKind> | undefined): Outcome {
  return actor?.identified && !actor.isOver ? { [actor.kind]: actor.reference } : {};
}

/** The stage that makes a stored resource. It runs that resource's chart, whatever it is part of. */
export function makingStage<Kind extends StoredKind>(
  runtime: Runtime,
  name: string,
  { actor, submission, token }: { actor: StoredActor<Kind>; submission: string; token: Token },
  make: Make<Kind>,
): Stage {
  const judge = (sighting: Sighting<StoredState, StoredRecords[Kind]>): Evidence => {
    if (!actor.identified) return "absent";
    noteStored(token, actor);
    actor.report(sighting, submission);
    const { state } = sighting;
    if (state === "ready" || state === "unavailable") return "done";
    if (state === "creating" || state === "outcome-unknown") return "pending";
    const message = `The ${actor.kind} ${actor.id} is ${state} and never became ready.${actor.because}`;
    return { failed: new BeachsideError("UNAVAILABLE", message, { effect: "partial" }) };
  };
  return {
    name,
    repeatable:
      make !== neverSent && runtime.declares[`${actor.kind}s`]?.uniqueSubmissions === true,
    budgetSeconds: actor.kind === "volume" ? undefined : runtime.settings.captureSeconds,
    async send() {
      actor.send("create");
      const record = await runtime.caller.mutate(make, {});
      return record ? judge(actor.sight(record)) : "pending";
    },
    observe: async (signal) => judge(await actor.poll(signal)),
  };
}

export function planMake<Kind extends "volume" | "image">(
  runtime: Runtime,
  kind: Kind,
  submission: string,
  token: Token,
  make: Make<Kind> = neverSent,
): Plan<StoredActor<Kind>> {
  const actor = storedFrom(runtime, kind, submission, token);
  const name = kind === "volume" ? "create" : "build";
  return {
    kind: kind === "volume" ? "volume.create" : "image.build",
    submission,
    token,
    stages: [makingStage(runtime, name, { actor, submission, token }, make)],
    subject: actor.subject(submission),
    resourceId: () => actor.id,
    outcome: () => allocated(actor),
    result: () => actor,
  };
}

export function planDelete(
  runtime: Runtime,
  actor: StoredActor<StoredKind>,
  submission: string,
  token: Token,
  sends: boolean,
): Plan<undefined> {
  const remove = (record: StoredRecords[StoredKind]): Promise<void> =>
    runtime.caller.mutate((call) => storedPort(runtime, actor.kind).delete(record, call), {});
  return {
    kind: `${actor.kind}.delete`,
    submission,
    token,
    stages: [
      removalStage(actor, {
        name: "delete",
        submission,
        remove: token.joined ? undefined : remove,
      }),
    ],
    subject: actor.subject(submission, sends ? "delete" : undefined),
    resourceId: () => actor.id,
    result: () => undefined,
  };
}

/** Deleting what is already gone succeeds. */
export function submitDelete(
  runtime: Runtime,
  actor: StoredActor<StoredKind>,
  { submission, ...as }: Submission,
  signal: AbortSignal | undefined,
): Promise<Operation<undefined>> {
  return Operation.inLine(
    runtime,
    actor.queue,
    { ...as, key: "delete" },
    signal,
    async (preparing) => {
      if (!actor.isOver) await actor.settle(preparing);
      const sends = actor.allows("delete");
      const token: Token = { deletes: true, ...(!sends && { joined: true }) };
      noteStored(token, actor);
      return planDelete(runtime, actor, submission, token, sends);
    },
  );
}
