// Making and deleting snapshots, volumes and images.
import type { Call } from "../../contract/call.js";
import { BeachsideError } from "../../contract/errors.js";
import type { StoredKind, StoredState } from "../../contract/states.js";
import { neverSent } from "../failures.js";
import { ignore } from "../notify.js";
import { Operation } from "../operation.js";
import type { Evidence, Plan, Sending, Stage, Ticket, Token } from "../plan.js";
import type { Sighting } from "../resource.js";
import type { Runtime } from "../runtime.js";
import { StoredActor, type StoredRecords } from "../stored.js";
import { removalStage } from "./removal.js";

type Make<Kind extends StoredKind> = (
  call: Call,
) => Promise<StoredRecords[Kind] | void> | undefined;

const MAKING = { snapshot: "capture", volume: "create", image: "build" };

/** The stage that makes a stored resource. It runs that resource's chart, whatever it is part of. */
export function makingStage<Kind extends StoredKind>(
  actor: StoredActor<Kind>,
  { submission, token }: Ticket,
  make: Make<Kind> = neverSent,
): Stage {
  const { declares, settings } = actor.runtime;
  const judge = (sighting: Sighting<StoredState, StoredRecords[Kind]>): Evidence => {
    if (!actor.identified) return "absent";
    actor.noteIn(token);
    actor.report(sighting, submission);
    const { state } = sighting;
    if (state === "ready" || state === "unavailable") return "done";
    if (state === "creating" || state === "outcome-unknown") return "pending";
    const message = `The ${actor.kind} ${actor.id} is ${state} and never became ready.${actor.because}`;
    return { failed: new BeachsideError("UNAVAILABLE", message, { effect: "partial" }) };
  };
  return {
    name: MAKING[actor.kind],
    repeatable: make !== neverSent && declares[`${actor.kind}s`]?.uniqueSubmissions === true,
    budgetSeconds: actor.kind === "volume" ? undefined : settings.captureSeconds,
    async send() {
      actor.send("create");
      const record = await actor.mutate(make);
      return record ? judge(actor.sight(record)) : "pending";
    },
    observe: async (signal) => judge(await actor.poll(signal)),
  };
}

export function planMake<Kind extends "volume" | "image">(
  runtime: Runtime,
  kind: Kind,
  ticket: Ticket,
  make?: Make<Kind>,
): Plan<StoredActor<Kind>> {
  const actor = StoredActor.saved(runtime, kind, ticket);
  return {
    kind: kind === "volume" ? "volume.create" : "image.build",
    resource: actor,
    stages: [makingStage(actor, ticket, make)],
    subject: actor.subject(ticket.submission),
    outcome: () => actor.outcome,
    result: () => actor,
    ...ticket,
  };
}

export function planDelete(
  actor: StoredActor<StoredKind>,
  ticket: Ticket,
  sends = false,
): Plan<undefined> {
  const stage = removalStage(actor, ticket, {
    name: "delete",
    remove: (record) => actor.mutate((call) => actor.port.delete(record, call)),
  });
  const subject = actor.subject(ticket.submission, sends ? "delete" : undefined);
  const kind = `${actor.kind}.delete` as const;
  return { kind, resource: actor, stages: [stage], subject, result: ignore, ...ticket };
}

/** Deleting what is already gone succeeds. */
export function submitDelete(
  actor: StoredActor<StoredKind>,
  as: Sending = {},
): Promise<Operation<undefined>> {
  return Operation.inLine(actor, { key: "delete", ...as }, async (signal, submission) => {
    if (!actor.isOver) await actor.settle(signal);
    const sends = actor.allows("delete");
    const token: Token = { deletes: true, ...(!sends && { joined: true }) };
    actor.noteIn(token);
    return planDelete(actor, { submission, token }, sends);
  });
}
