// Suspending and resuming.
import * as z from "zod";
import type { Call } from "../../contract/call.js";
import { BeachsideError } from "../../contract/errors.js";
import type { ResumeResult, SuspendResult } from "../../contract/reports.js";
import type { SandboxRecord } from "../../contract/session.js";
import type { SandboxState } from "../../contract/states.js";
import { Preserve } from "../../contract/values.js";
import { Operation } from "../operation.js";
import type { Evidence, Plan, Stage, Submission, Token } from "../plan.js";
import type { Sighting } from "../resource.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { neverSent } from "./stored.js";
import { readToken } from "./token.js";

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

/**
 * The stage that suspends or resumes a sandbox. `show` gets each read except those that still show
 * the old state.
 */
export function transitionStage(
  runtime: Runtime,
  sandbox: SandboxActor,
  { name, from, via, to }: Course,
  mutation: (record: SandboxRecord, call: Call) => Promise<SandboxRecord | void> | undefined,
  show: (sighting: Seen) => void,
): Stage {
  const failure = (code: "CONFLICT" | "NOT_FOUND" | "UNAVAILABLE", what: string): BeachsideError =>
    new BeachsideError(
      code,
      `The ${name} of sandbox ${sandbox.id} did not complete: ${what}.${sandbox.because}`,
      { effect: "unknown" },
    );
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
      const reply = await sandbox.lease.exclusively(() =>
        runtime.caller.mutate((call) => mutation(record, call), {
          secrets: sandbox.secrets,
        }),
      );
      return reply ? judge(sandbox.sight(reply)) : "pending";
    },
    observe: async (signal) => judge(await sandbox.poll(signal)),
    silence: () =>
      failure(
        "CONFLICT",
        "the provider accepted it, but the sandbox is as before. Another client may have undone it",
      ),
  };
}

function planTransition<Result>(
  sandbox: SandboxActor,
  kind: "suspend" | "resume",
  { submission, token }: { submission: string; token: Token },
  stage: Stage,
  result: () => Result,
): Plan<Result> {
  // Another client's equal call got there first, and this one shares its result.
  const joined = token.joined === true;
  // Calling off a stalled suspension leaves the sandbox running throughout.
  const request = token.repairs ? "repair" : token.cancels ? undefined : kind;
  return {
    kind,
    submission,
    token,
    stages: [joined ? { ...stage, send: () => Promise.resolve("done") } : stage],
    subject: sandbox.subject(submission, joined ? undefined : request),
    resourceId: () => sandbox.id,
    result,
  };
}

export function planSuspend(
  runtime: Runtime,
  sandbox: SandboxActor,
  submission: string,
  token: Token,
): Plan<SuspendResult> {
  const { preserve } = readToken(token, { preserve: z.enum(Preserve) });
  let reached = sandbox.state;
  const stage = transitionStage(
    runtime,
    sandbox,
    SUSPEND,
    (record, call) => runtime.session.sandboxes.suspend?.(record, preserve, call),
    (sighting) => {
      reached = sighting.state;
      sandbox.report(sighting, submission);
    },
  );
  return planTransition(sandbox, "suspend", { submission, token }, stage, () =>
    reached === "paused"
      ? { state: "paused", preserve: Preserve.FILESYSTEM_AND_MEMORY }
      : { state: "archived", preserve: Preserve.FILESYSTEM },
  );
}

export function planResume(
  runtime: Runtime,
  sandbox: SandboxActor,
  submission: string,
  token: Token,
): Plan<ResumeResult> {
  const { execution } = readToken(token, { execution: z.enum(["resumed", "fresh", "unknown"]) });
  const stage = transitionStage(
    runtime,
    sandbox,
    token.repairs ? { ...RESUME, from: ["failed"] } : RESUME,
    (record, call) => runtime.session.sandboxes.resume?.(record, call),
    (sighting) =>
      sandbox.report(
        sighting.state === "creating" ? { ...sighting, state: "resuming" } : sighting,
        submission,
      ),
  );
  return planTransition(sandbox, "resume", { submission, token }, stage, () => ({
    state: "running",
    execution,
  }));
}

/** What suspending would keep. Throws if this sandbox does not qualify. */
export async function checkSuspend(
  runtime: Runtime,
  sandbox: SandboxActor,
  signal: AbortSignal | undefined,
): Promise<Preserve> {
  const usual = runtime.require(runtime.declares.suspension?.[0], "suspending");
  const record = sandbox.recordFor("suspend");
  const { sandboxes } = runtime.session;
  return runtime.caller.read((call) => sandboxes.planSuspend?.(record, call) ?? usual, { signal });
}

export function submitSuspend(
  runtime: Runtime,
  sandbox: SandboxActor,
  { submission, ...as }: Submission,
  signal: AbortSignal | undefined,
): Promise<Operation<SuspendResult>> {
  runtime.require(
    runtime.declares.suspension?.length && runtime.session.sandboxes.suspend !== undefined,
    "suspending",
  );
  return Operation.inLine(
    runtime,
    sandbox.queue,
    { ...as, key: "suspend" },
    signal,
    async (preparing) => {
      const joined =
        (await sandbox.settle(preparing)) === "suspending" && SUSPEND.to.includes(sandbox.state);
      const preserve = joined
        ? Preserve.FILESYSTEM
        : await checkSuspend(runtime, sandbox, preparing);
      const token = { sandbox: sandbox.id, preserve, joined };
      return planSuspend(runtime, sandbox, submission, token);
    },
  );
}

export function submitResume(
  runtime: Runtime,
  sandbox: SandboxActor,
  { submission, ...as }: Submission,
  signal: AbortSignal | undefined,
): Promise<Operation<ResumeResult>> {
  runtime.require(runtime.session.sandboxes.resume !== undefined, "resuming");
  return Operation.inLine(
    runtime,
    sandbox.queue,
    { ...as, key: "resume" },
    signal,
    async (preparing) => {
      const joined =
        RESUME.via.includes(await sandbox.settle(preparing)) && sandbox.state === "running";
      const repairs = runtime.declares.resumesFailed === true && sandbox.allows("repair");
      const cancels = sandbox.state === "running" && sandbox.record?.stalledSuspend === true;
      if (!joined && !repairs && !cancels) sandbox.recordFor("resume");
      const kept = sandbox.state === "paused" ? "resumed" : "fresh";
      const execution = joined || cancels ? "unknown" : kept;
      const token = {
        sandbox: sandbox.id,
        execution,
        joined,
        ...(repairs && { repairs }),
        ...(cancels && { cancels }),
      };
      return planResume(runtime, sandbox, submission, token);
    },
  );
}
