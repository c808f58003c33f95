// Suspending and resuming.
import * as z from "zod";
import type { Call } from "../../contract/call.js";
import { BeachsideError, type ErrorCode } from "../../contract/errors.js";
import type { ResumeResult, SuspendResult } from "../../contract/reports.js";
import type { SandboxRecord } from "../../contract/session.js";
import type { SandboxState } from "../../contract/states.js";
import { Preserve } from "../../contract/values.js";
import { neverSent } from "../failures.js";
import { Operation } from "../operation.js";
import {
  type Evidence,
  type Plan,
  readToken,
  type Sending,
  type Stage,
  type Ticket,
} from "../plan.js";
import type { Sighting } from "../resource.js";
import type { SandboxActor } from "../sandbox.js";

type Seen = Sighting<SandboxState, SandboxRecord>;

interface Course {
  readonly name: string;
  readonly via: readonly SandboxState[];
  readonly to: readonly SandboxState[];
  /** What a read that lags behind the request still shows. */
  readonly from: readonly SandboxState[];
}

export const SUSPEND: Course = {
  name: "suspend",
  from: ["running"],
  via: ["suspending"],
  to: ["paused", "archived"],
};
export const RESUME: Course = {
  name: "resume",
  from: ["paused", "archived"],
  via: ["resuming", "creating", "restoring"],
  to: ["running"],
};

const UNDONE =
  "the provider accepted it, but the sandbox is as before. Another client may have undone it";

/** The stage that suspends or resumes. `show` gets each read that no longer has the old state. */
export function transitionStage(
  sandbox: SandboxActor,
  { name, from, via, to }: Course,
  mutation: (record: SandboxRecord, call: Call) => Promise<SandboxRecord | void> | undefined,
  show: (sighting: Seen) => void,
): Stage {
  const failure = (code: ErrorCode, what: string): BeachsideError => {
    const message = `The ${name} of sandbox ${sandbox.id} did not complete: ${what}.${sandbox.because}`;
    return new BeachsideError(code, message, { effect: "unknown" });
  };
  let hasMoved = false;
  const judge = (sighting: Seen): Evidence => {
    const { state, record } = sighting;
    if (record?.stalledSuspend) {
      if (to.includes("running")) return "absent";
      show(sighting);
      const message = `Sandbox ${sandbox.id} could not be suspended, and still runs.${sandbox.because} The provider keeps trying until you call resume().`;
      return { failed: new BeachsideError("UNAVAILABLE", message, { effect: "partial" }) };
    }
    if (from.includes(state) && !(hasMoved && state === "failed")) return "absent";
    hasMoved = true;
    show(sighting);
    if (to.includes(state)) return "done";
    if (via.includes(state)) return "pending";
    if (state === "failed") return { failed: failure("UNAVAILABLE", "the sandbox failed") };
    return state.startsWith("delet")
      ? { failed: failure("NOT_FOUND", `the sandbox is ${state}`) }
      : "absent";
  };
  return {
    name,
    undoable: true,
    async send() {
      const record = sandbox.record ?? neverSent();
      const change = (call: Call): ReturnType<typeof mutation> => mutation(record, call);
      const reply = await sandbox.lease.exclusively(() => sandbox.mutate(change));
      return reply ? judge(sandbox.sight(reply)) : "pending";
    },
    observe: async (signal) => judge(await sandbox.poll(signal)),
    silence: () => failure("CONFLICT", UNDONE),
  };
}

function planTransition<Result>(
  sandbox: SandboxActor,
  ticket: Ticket,
  stage: Stage,
  result: () => Result,
): Plan<Result> {
  const kind = stage.name as "suspend" | "resume";
  // `joined`: it shares the result of another client's equal call, which got there first.
  // `cancels`: it calls off a stalled suspension, which leaves the sandbox running throughout.
  const { joined, repairs, cancels } = ticket.token;
  const request = repairs ? "repair" : cancels ? undefined : kind;
  const subject = sandbox.subject(ticket.submission, joined ? undefined : request);
  const stages = [joined ? { ...stage, send: async () => "done" as const } : stage] as const;
  return { kind, resource: sandbox, stages, subject, result, ...ticket };
}

export function planSuspend(sandbox: SandboxActor, ticket: Ticket): Plan<SuspendResult> {
  const { preserve } = readToken(ticket, { preserve: z.enum(Preserve) });
  let reached = sandbox.state;
  const stage = transitionStage(
    sandbox,
    SUSPEND,
    (record, call) => sandbox.port.suspend?.(record, preserve, call),
    (sighting) => {
      reached = sighting.state;
      sandbox.report(sighting, ticket.submission);
    },
  );
  return planTransition(sandbox, ticket, stage, () =>
    reached === "paused"
      ? { state: "paused", preserve: Preserve.FILESYSTEM_AND_MEMORY }
      : { state: "archived", preserve: Preserve.FILESYSTEM },
  );
}

export function planResume(sandbox: SandboxActor, ticket: Ticket): Plan<ResumeResult> {
  const { execution } = readToken(ticket, { execution: z.enum(["resumed", "fresh", "unknown"]) });
  const stage = transitionStage(
    sandbox,
    ticket.token.repairs ? { ...RESUME, from: ["failed"] } : RESUME,
    (record, call) => sandbox.port.resume?.(record, call),
    ({ state, stamp }) =>
      sandbox.report(
        { state: state === "creating" ? "resuming" : state, stamp },
        ticket.submission,
      ),
  );
  return planTransition(sandbox, ticket, stage, () => ({ state: "running", execution }));
}

/** What suspending would keep. Throws if this sandbox does not qualify. */
export async function checkSuspend(sandbox: SandboxActor, signal?: AbortSignal): Promise<Preserve> {
  const { runtime, port } = sandbox;
  const usual = runtime.require(runtime.declares.suspension?.[0], "suspending");
  const record = sandbox.recordFor("suspend");
  return sandbox.read((call) => port.planSuspend?.(record, call) ?? usual, signal);
}

/** Whether a call made in state `before` met this transition under way, and has now seen it end. */
async function joins(
  sandbox: SandboxActor,
  { via, to }: Course,
  before: SandboxState,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  const found = await sandbox.settle(signal);
  return (via.includes(found) || before === via[0]) && to.includes(sandbox.state);
}

export function submitSuspend(
  sandbox: SandboxActor,
  as: Sending,
): Promise<Operation<SuspendResult>> {
  const { runtime, port, state } = sandbox;
  runtime.require(runtime.declares.suspension?.length && port.suspend !== undefined, "suspending");
  return Operation.inLine(sandbox, { key: "suspend", ...as }, async (signal, submission) => {
    const joined = await joins(sandbox, SUSPEND, state, signal);
    const preserve = joined ? Preserve.FILESYSTEM : await checkSuspend(sandbox, signal);
    return planSuspend(sandbox, { submission, token: { sandbox: sandbox.id, preserve, joined } });
  });
}

export function submitResume(sandbox: SandboxActor, as: Sending): Promise<Operation<ResumeResult>> {
  const { runtime, port, state } = sandbox;
  runtime.require(port.resume !== undefined, "resuming");
  return Operation.inLine(sandbox, { key: "resume", ...as }, async (signal, submission) => {
    const joined = await joins(sandbox, RESUME, state, signal);
    const repairs = runtime.declares.resumesFailed === true && sandbox.allows("repair");
    const cancels = sandbox.state === "running" && sandbox.record?.stalledSuspend === true;
    if (!joined && !repairs && !cancels) sandbox.recordFor("resume");
    const kept = sandbox.state === "paused" ? "resumed" : "fresh";
    const execution = joined || cancels ? "unknown" : kept;
    const flags = { joined, ...(repairs && { repairs }), ...(cancels && { cancels }) };
    return planResume(sandbox, { submission, token: { sandbox: sandbox.id, execution, ...flags } });
  });
}
