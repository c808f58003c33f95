// The stages of a create or restore: build an image if need be, allocate, and finish the set-up.
import { BeachsideError } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import type { CreateRequest, SandboxRecord } from "../../contract/session.js";
import type { SandboxState } from "../../contract/states.js";
import { Image } from "../../contract/values.js";
import { Deadline } from "../backoff.js";
import { maybeSent, neverSent, refusal, restate } from "../failures.js";
import { KeepAlive } from "../keep-alive.js";
import type { Evidence, Plan, Stage, Subject, Ticket } from "../plan.js";
import type { Sighting } from "../resource.js";
import type { Runtime } from "../runtime.js";
import { SandboxActor, sandboxStateOf } from "../sandbox.js";
import { StoredActor } from "../stored.js";
import { makingStage } from "./stored.js";

export interface Created {
  readonly sandbox: SandboxActor;
  /** It has no key, so nobody else was handed it. */
  readonly exclusive: boolean;
}

export const SET_UP = "set-up";

/** How long a provider's reads may miss a sandbox that it has just made. */
const UNLISTED_SECONDS = 5;
const COMING_UP: readonly SandboxState[] = ["creating", "restoring", "outcome-unknown"];

/** A prepared create of release 0.1 kept no fingerprint, and has `-` in its place. */
export function hasOtherInput({ labels }: SandboxRecord, fingerprint: unknown): boolean {
  const kept = labels[Label.input];
  return fingerprint !== undefined && kept !== fingerprint && kept !== "-";
}

/** A key can lead to a sandbox that another call made, from other input. */
function wasMadeFrom(record: SandboxRecord, { keyed, labels }: CreateRequest): boolean {
  const input = labels[Label.input];
  return !keyed || (input !== "-" && record.labels[Label.input] === input);
}

/** One that reads only fail to find may still run. */
function mayRemain({ runtime, record, step }: SandboxActor): boolean {
  return step !== "confirmed" && !(record && sandboxStateOf(runtime, record) === "deleted");
}

export function keyConflict(id: string): BeachsideError {
  const message = `This key belongs to sandbox ${id}, which was created with other input. Use another key, or destroy that sandbox first.`;
  return refusal("CONFLICT", message);
}

/**
 * `request` is absent when recovered. In the token, `input` is the fingerprint that a joined sandbox
 * must have, and `keyed`, `build` and `env` are flags.
 */
export function planCreate(
  runtime: Runtime,
  kind: "create" | "restore",
  ticket: Ticket,
  request?: CreateRequest,
): Plan<Created> {
  const { session, declares } = runtime;
  const { submission, token } = ticket;
  const joins = typeof token.sandbox === "string";
  const sandbox = joins
    ? SandboxActor.for(runtime, String(token.sandbox))
    : SandboxActor.unborn(runtime, submission);
  const image = token.build ? StoredActor.saved(runtime, "image", ticket) : undefined;
  if (request) {
    sandbox.secrets = [...new Set([...sandbox.secrets, ...Object.values(request.env)])];
    sandbox.askedLabels = request.labels;
  }
  let unlisted = new Deadline(0);

  const judge = (sighting: Sighting<SandboxState, SandboxRecord>): Evidence => {
    const { state, record } = sighting;
    if (!sandbox.identified) return "absent";
    if (!record && !unlisted.passed) return "pending";
    if (record && hasOtherInput(record, token.input)) return { failed: keyConflict(record.id) };
    token.sandbox = sandbox.id;
    if (request && record) sandbox.isEnvKnown ||= wasMadeFrom(record, request);
    const unfinished = state === "running" && record?.needsSetUp && sandbox.queue.current;
    const booting = kind === "create" ? "creating" : "restoring";
    sandbox.report(unfinished ? { ...sighting, state: booting } : sighting, submission);
    if (state === "failed" || state === "deleting" || state === "deleted") {
      const fix =
        state === "failed" ? " Reopen error.outcome.sandbox to inspect or destroy it." : "";
      const message = `Sandbox ${sandbox.id} is ${state} and never became ready.${sandbox.because}${fix}`;
      return { failed: new BeachsideError("UNAVAILABLE", message, { effect: "partial" }) };
    }
    return COMING_UP.includes(state) ? "pending" : "done";
  };
  const observe = async (signal: AbortSignal): Promise<Evidence> =>
    judge(await sandbox.poll(signal));

  const allocate: Stage = {
    name: "create",
    repeatable: Boolean(request && (declares.uniqueSubmissions || declares.idempotentCreates)),
    observe,
    async send() {
      if (joins) return "pending";
      const given = request ?? neverSent();
      sandbox.lease.restarting();
      const labels = image && { ...given.labels, [Label.image]: image.id };
      const sent = image && labels ? { ...given, image: Image.prepared(image.id), labels } : given;
      const record = await sandbox.mutate((call) => sandbox.port.create(sent, call));
      unlisted = new Deadline(UNLISTED_SECONDS);
      return judge(sandbox.sight(record));
    },
    rescue(error) {
      if (!image || error.effect !== "none") return { failed: error };
      const message = `${error.message} The image built for it remains: see error.outcome.image.`;
      return { failed: restate(error, { code: "OUTCOME_UNKNOWN", message }) };
    },
  };

  const setUp: Stage = {
    name: SET_UP,
    repeatable: true,
    insists: true,
    // Until the sandbox is known, the stage may yet be needed.
    skip: () => !session.sandboxes.setUp || (sandbox.identified && !sandbox.record?.needsSetUp),
    async send() {
      const unset = "The sandbox's env was never set, and references do not hold env values.";
      if (!request && token.env) throw refusal("UNSUPPORTED", unset);
      const record = sandbox.record ?? neverSent();
      const wanted = { env: request?.env ?? {}, labels: request?.labels, allow: request?.allow };
      // Safe to repeat by contract, so it is retried like a read.
      await sandbox.read((call) => sandbox.port.setUp?.(record, wanted, call)).catch(maybeSent);
      return "pending";
    },
    async observe(signal) {
      const evidence = await observe(signal);
      return evidence === "done" && sandbox.record?.needsSetUp ? "absent" : evidence;
    },
    rescue(error) {
      const message = `Sandbox ${sandbox.id} was allocated, but its set-up failed. ${error.message} Reopen error.outcome.sandbox to destroy it.`;
      return { failed: restate(error, { message }) };
    },
  };

  const build = (actor: StoredActor<"image">): Stage =>
    makingStage(actor, ticket, (call) => {
      const { image: from = neverSent(), resources } = request ?? neverSent();
      return session.images?.build({ submission, source: from.value, resources }, call);
    });

  const own = sandbox.subject(submission, request && !joins ? kind : undefined);
  const imageSubject = image?.subject(submission);
  const subject: Subject = {
    begin(operation) {
      own.begin(operation);
      if (!joins) operation.enter(sandbox.queue);
    },
    hear(answer, cause) {
      own.hear(answer, cause);
      imageSubject?.hear(answer, cause);
    },
    rest(cause) {
      const neverAllocated = cause.error?.effect === "partial" && !sandbox.identified;
      if (neverAllocated) sandbox.send("refused", cause);
      own.rest(cause);
      if (cause.error) imageSubject?.rest(cause);
    },
  };

  return {
    kind,
    resource: sandbox,
    stages: image ? [build(image), allocate, setUp] : [allocate, setUp],
    subject,
    outcome: () => ({
      ...image?.outcome,
      ...(token.sandbox !== undefined && mayRemain(sandbox) && { sandbox: sandbox.reference }),
    }),
    result() {
      // Someone may have opened it by reference meanwhile, and there is one actor for a sandbox.
      const actor = SandboxActor.for(runtime, sandbox.id);
      if (actor !== sandbox) actor.report(actor.sight(sandbox.record ?? null));
      if (token.keepAlive) actor.keepAlive ??= new KeepAlive(actor, Number(token.keepAlive));
      return { sandbox: actor, exclusive: !token.keyed };
    },
    ...ticket,
  };
}
