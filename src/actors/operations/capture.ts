import * as z from "zod";
import { BeachsideError } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import type { CaptureReport } from "../../contract/reports.js";
import type { CapturePlan } from "../../contract/session.js";
import type { SandboxState } from "../../contract/states.js";
import { type Labels, Preserve } from "../../contract/values.js";
import { refusal } from "../failures.js";
import { ignore } from "../notify.js";
import { Operation } from "../operation.js";
import type { Evidence, Plan, Stage, Submission, Subject, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import { type SandboxActor, sandboxStateOf } from "../sandbox.js";
import type { StoredActor } from "../stored.js";
import { allocated, makingStage, neverSent } from "./stored.js";
import { readToken, storedFrom } from "./token.js";
import { RESUME, SUSPEND, transitionStage } from "./transition.js";

export interface Captured extends CaptureReport {
  readonly snapshot: StoredActor<"snapshot">;
}

const lastRestartOf = ({ record }: SandboxActor): string => record?.labels[Label.restarted] ?? "-";

/** Stops the source if the provider needs that, captures it, and restarts it even if that failed. */
export function planCapture(
  runtime: Runtime,
  source: SandboxActor,
  submission: string,
  token: Token,
  sends: boolean,
  labels: Labels = {},
): Plan<Captured> {
  const { sandboxes, snapshots } = runtime.session;
  const { preserve, stop, restart } = readToken(token, {
    preserve: z.enum(Preserve),
    stop: z.boolean(),
    restart: z.boolean(),
  });
  const snapshot = storedFrom(runtime, "snapshot", submission, token);
  const snapshotSubject = snapshot.subject(submission);
  const sourceSubject = source.subject(submission, sends ? "capture" : undefined);
  let sourceState: SandboxState = source.state;
  let failure: BeachsideError | undefined;

  // Stopping and restarting are part of the capture, so the source's chart shows neither.
  const showProgress = ({ state, stamp }: { state: SandboxState; stamp: number }): void => {
    sourceState = state;
    if (source.queue.current) source.report({ state: "capturing", stamp }, submission);
  };

  /**
   * The source has been restarted since this capture began, so any later stop is someone else's and
   * must stand.
   */
  const isLongOver = (): boolean =>
    !sends && token.lastRestart !== undefined && token.lastRestart !== lastRestartOf(source);

  const stopping = transitionStage(
    runtime,
    source,
    SUSPEND,
    (record, call) => sandboxes.suspend?.(record, Preserve.FILESYSTEM, call),
    showProgress,
  );
  const stopStage: Stage = {
    ...stopping,
    name: "stop",
    undoable: false,
    async observe(signal, accepted, holds) {
      const evidence = await stopping.observe(signal, accepted, holds);
      // A recovered operation may be far behind: the source can be capturing, or running again.
      if (sends || evidence !== "absent") return evidence;
      return sourceState === "capturing" || isLongOver() || (await snapshot.poll(signal)).record
        ? "done"
        : "absent";
    },
  };

  const making = makingStage(runtime, "capture", { actor: snapshot, submission, token }, (call) =>
    (snapshots ?? neverSent()).capture(
      source.record ?? neverSent(),
      { submission, preserve, labels },
      call,
    ),
  );
  const captureStage: Stage = {
    ...making,
    insists: stop,
    async send(signal) {
      const evidence = await making.send(signal);
      return evidence === "done" ? "pending" : evidence;
    },
    async observe(signal, accepted, holds) {
      const sighting = await source.poll(signal);
      const evidence = await making.observe(signal, accepted, holds);
      if (evidence === "absent" && isLongOver())
        return {
          failed: refusal("NOT_FOUND", "The capture is over, and its snapshot is not there."),
        };
      if (evidence !== "absent" || sighting.state === "capturing") showProgress(sighting);
      return sighting.state === "capturing" ? "pending" : evidence;
    },
    silence: () =>
      new BeachsideError(
        "UNAVAILABLE",
        `The provider accepted the capture of sandbox ${source.id}, but no snapshot came of it.`,
        { effect: "unknown" },
      ),
    rescue(error): Evidence {
      if (!snapshot.identified)
        snapshot.send(error.effect === "none" ? "refused" : "timeout", { error });
      if (!restart) return { failed: error };
      failure = error;
      token.captureFailed = true;
      return "done";
    },
  };

  const restarting = transitionStage(
    runtime,
    source,
    RESUME,
    (record, call) => sandboxes.resume?.(record, call),
    showProgress,
  );
  let hasRestarted = false;
  /**
   * Labels the source as restarted, so that an old reference cannot restart it again. A failure
   * here does not fail the capture.
   */
  const noting = async (evidence: Evidence): Promise<Evidence> => {
    const { record } = source;
    if (evidence !== "done" || !hasRestarted || !record) return evidence;
    const noted = { ...record.labels, [Label.restarted]: submission };
    await runtime.caller
      .read((call) => sandboxes.relabel?.(record, noted, call), { patienceSeconds: 0 })
      .catch(ignore);
    return evidence;
  };
  const restartStage: Stage = {
    ...restarting,
    send(signal) {
      hasRestarted = true;
      return restarting.send(signal).then(noting);
    },
    async observe(signal, accepted, holds) {
      const evidence = await restarting.observe(signal, accepted, holds);
      if (evidence !== "absent" || !isLongOver()) return noting(evidence);
      sourceState = sandboxStateOf(runtime, source.record ?? neverSent());
      return "done";
    },
    name: "restart",
    undoable: false,
    insists: true,
    skip: () => !restart,
    rescue: ({ message }) => ({
      failed: token.captureFailed
        ? captureFailure(" The source could not be restarted either.")
        : new BeachsideError(
            "SOURCE_RESTART_FAILED",
            `The snapshot was taken (see error.outcome.snapshot), but sandbox ${source.id} did not restart. ${message}`,
            { effect: "partial" },
          ),
    }),
  };

  function captureFailure(aftermath: string): BeachsideError {
    const {
      code = "UNAVAILABLE",
      message = "The capture failed.",
      effect = "unknown",
    } = failure ?? {};
    return new BeachsideError(code, message + aftermath, {
      effect: effect === "none" ? "partial" : effect,
    });
  }

  const subject: Subject = {
    begin: (operation) => sourceSubject.begin(operation),
    hear(answer, cause) {
      sourceSubject.hear(answer, cause);
      snapshotSubject.hear(answer, cause);
    },
    rest(cause) {
      sourceSubject.rest(cause);
      snapshotSubject.rest(cause);
    },
  };
  return {
    kind: "capture",
    submission,
    token,
    stages: stop ? [stopStage, captureStage, restartStage] : [captureStage],
    subject,
    resourceId: () => source.id,
    outcome: () => allocated(snapshot),
    result() {
      if (token.captureFailed)
        throw captureFailure(" The source was stopped, and has been restarted.");
      return {
        snapshot,
        capture: { preserve },
        source: { state: sourceState, restarted: restart },
      };
    },
  };
}

/** How a capture of the sandbox, as last read, would go. Throws if it cannot be done. */
export async function checkCapture(
  runtime: Runtime,
  source: SandboxActor,
  preserve: Preserve | undefined,
  signal: AbortSignal | undefined,
): Promise<CapturePlan> {
  const offered = runtime.require(runtime.declares.snapshots, "snapshots");
  const snapshots = runtime.require(runtime.session.snapshots, "snapshots");
  runtime.require(offered.preserve[0], "taking snapshots");
  runtime.require(
    !preserve || offered.preserve.includes(preserve),
    `snapshots that preserve "${preserve}"`,
  );
  const record = source.recordFor("capture");
  if (!offered.from.some((state) => state === source.state)) {
    throw refusal(
      "CONFLICT",
      `Cannot snapshot sandbox ${source.id}: it is ${source.state}, and must be ${offered.from.join(" or ")}.`,
    );
  }
  return runtime.caller.read((call) => snapshots.plan(record, preserve, call), { signal });
}

export function submitCapture(
  runtime: Runtime,
  source: SandboxActor,
  { preserve: wanted, labels }: { preserve?: Preserve | undefined; labels?: Labels | undefined },
  { submission, ...as }: Submission,
  signal: AbortSignal | undefined,
): Promise<Operation<Captured>> {
  runtime.require(runtime.declares.snapshots, "snapshots");
  const arrival = { ...as, key: `capture ${wanted} ${JSON.stringify(labels)}`, momentary: true };
  return Operation.inLine(runtime, source.queue, arrival, signal, async (preparing) => {
    await source.settle(preparing);
    const {
      preserve,
      stopSource = false,
      restartSource = false,
    } = await checkCapture(runtime, source, wanted, preparing);
    if (!as.rehearsal) await source.flush(preparing);
    const token = {
      sandbox: source.id,
      preserve,
      stop: stopSource,
      restart: stopSource && restartSource,
      ...(stopSource && { lastRestart: lastRestartOf(source) }),
    };
    return planCapture(runtime, source, submission, token, true, labels);
  });
}
