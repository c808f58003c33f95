import * as z from "zod";
import { BeachsideError } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import type { CaptureReport } from "../../contract/reports.js";
import type { CapturePlan } from "../../contract/session.js";
import type { SandboxState } from "../../contract/states.js";
import { type Labels, Preserve } from "../../contract/values.js";
import { neverSent, refusal } from "../failures.js";
import { ignore } from "../notify.js";
import { Operation } from "../operation.js";
import {
  type Evidence,
  type Plan,
  readToken,
  type Sending,
  type Stage,
  type Ticket,
} from "../plan.js";
import { type SandboxActor, sandboxStateOf } from "../sandbox.js";
import { StoredActor } from "../stored.js";
import { makingStage } from "./stored.js";
import { RESUME, SUSPEND, transitionStage } from "./transition.js";

export interface Captured extends CaptureReport {
  readonly snapshot: StoredActor<"snapshot">;
}

const lastRestartOf = ({ record }: SandboxActor): string => record?.labels[Label.restarted] ?? "-";

/**
 * Stops the source if the provider needs that, captures it, and restarts it even if that failed.
 * `labels` is absent when recovered.
 */
export function planCapture(source: SandboxActor, ticket: Ticket, labels?: Labels): Plan<Captured> {
  const { runtime, port } = source;
  const { submission, token } = ticket;
  const sends = labels !== undefined;
  const shape = { preserve: z.enum(Preserve), stop: z.boolean(), restart: z.boolean() };
  const { preserve, stop, restart } = readToken(ticket, shape);
  const snapshot = StoredActor.saved(runtime, "snapshot", ticket);
  let sourceState: SandboxState = source.state;
  let failure: BeachsideError | undefined;

  // Stopping and restarting are part of the capture, so the source's chart shows neither.
  const showProgress = ({ state, stamp }: { state: SandboxState; stamp: number }): void => {
    sourceState = state;
    if (source.queue.current) source.report({ state: "capturing", stamp }, submission);
  };

  /** The source has been restarted since, so any later stop is someone else's and must stand. */
  const isLongOver = (): boolean =>
    !sends && token.lastRestart !== undefined && token.lastRestart !== lastRestartOf(source);

  const stopping = transitionStage(
    source,
    SUSPEND,
    (record, call) => port.suspend?.(record, Preserve.FILESYSTEM, call),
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

  const request = { submission, preserve, labels: labels ?? {} };
  const making = makingStage(snapshot, ticket, (call) =>
    runtime.session.snapshots?.capture(source.record ?? neverSent(), request, call),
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
      const gone = "The capture is over, and its snapshot is not there.";
      if (evidence === "absent" && isLongOver()) return { failed: refusal("NOT_FOUND", gone) };
      if (evidence !== "absent" || sighting.state === "capturing") showProgress(sighting);
      return sighting.state === "capturing" ? "pending" : evidence;
    },
    silence() {
      const message = `The provider accepted the capture of sandbox ${source.id}, but no snapshot came of it.`;
      return new BeachsideError("UNAVAILABLE", message, { effect: "unknown" });
    },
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
    source,
    RESUME,
    (record, call) => port.resume?.(record, call),
    showProgress,
  );
  let hasRestarted = false;
  /** Labels the source, if it can, so that an old reference cannot restart it again. */
  const noting = async (evidence: Evidence): Promise<Evidence> => {
    const { record } = source;
    if (evidence !== "done" || !hasRestarted || !record) return evidence;
    const noted = { ...record.labels, [Label.restarted]: submission };
    await runtime.caller
      .read((call) => port.relabel?.(record, noted, call), { patienceSeconds: 0 })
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
    rescue(error) {
      if (token.captureFailed)
        return { failed: captureFailure("The source could not be restarted either.") };
      const message = `The snapshot was taken (see error.outcome.snapshot), but sandbox ${source.id} did not restart. ${error.message}`;
      return {
        failed: new BeachsideError("SOURCE_RESTART_FAILED", message, { effect: "partial" }),
      };
    },
  };

  function captureFailure(aftermath: string): BeachsideError {
    const { code = "UNAVAILABLE", message = "The capture failed." } = failure ?? {};
    const effect = failure?.effect === "none" ? "partial" : (failure?.effect ?? "unknown");
    return new BeachsideError(code, `${message} ${aftermath}`, { effect });
  }

  const own = source.subject(submission, sends ? "capture" : undefined);
  const subjects = [own, snapshot.subject(submission)];
  return {
    kind: "capture",
    resource: source,
    stages: stop ? [stopStage, captureStage, restartStage] : [captureStage],
    subject: {
      begin: (operation) => own.begin(operation),
      hear: (answer, cause) => subjects.forEach((subject) => subject.hear(answer, cause)),
      rest: (cause) => subjects.forEach((subject) => subject.rest(cause)),
    },
    outcome: () => snapshot.outcome,
    result() {
      if (token.captureFailed)
        throw captureFailure("The source was stopped, and has been restarted.");
      const report = { capture: { preserve }, source: { state: sourceState, restarted: restart } };
      return { snapshot, ...report };
    },
    ...ticket,
  };
}

/** How a capture of the sandbox, as last read, would go. Throws if it cannot be done. */
export async function checkCapture(
  source: SandboxActor,
  preserve: Preserve | undefined,
  signal?: AbortSignal,
): Promise<CapturePlan> {
  const { runtime, id, state } = source;
  const offered = runtime.require(runtime.declares.snapshots, "snapshots");
  const snapshots = runtime.require(runtime.session.snapshots, "snapshots");
  runtime.require(offered.preserve[0], "taking snapshots");
  const keeps = !preserve || offered.preserve.includes(preserve);
  runtime.require(keeps, `snapshots that preserve "${preserve}"`);
  const record = source.recordFor("capture");
  if (offered.from.some((from) => from === state))
    return source.read((call) => snapshots.plan(record, preserve, call), signal);
  const message = `Cannot snapshot sandbox ${id}: it is ${state}, and must be ${offered.from.join(" or ")}.`;
  throw refusal("CONFLICT", message);
}

export function submitCapture(
  source: SandboxActor,
  wanted: { preserve?: Preserve | undefined; labels?: Labels | undefined },
  as: Sending,
): Promise<Operation<Captured>> {
  source.runtime.require(source.runtime.declares.snapshots, "snapshots");
  const key = `capture ${wanted.preserve} ${JSON.stringify(wanted.labels)}`;
  return Operation.inLine(source, { key, momentary: true, ...as }, async (signal, submission) => {
    await source.settle(signal);
    const plan = await checkCapture(source, wanted.preserve, signal);
    const { preserve, stopSource: stop = false, restartSource = false } = plan;
    if (!as.rehearsal) await source.flush(signal);
    const steps = { stop, restart: stop && restartSource };
    const since = stop && { lastRestart: lastRestartOf(source) };
    const token = { sandbox: source.id, preserve, ...steps, ...since };
    return planCapture(source, { submission, token }, wanted.labels ?? {});
  });
}
