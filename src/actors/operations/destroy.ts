import { Advice } from "../../contract/advice.js";
import { BeachsideError, UnsupportedFeatureError } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import type { ResourceReference } from "../../contract/references.js";
import type { DestroyResult } from "../../contract/reports.js";
import type { Mount, SandboxRecord } from "../../contract/session.js";
import type { StoragePolicy } from "../../contract/values.js";
import { hasCode } from "../failures.js";
import { ignore } from "../notify.js";
import { Operation } from "../operation.js";
import type { Evidence, Plan, Submission, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";

const VOLUME = "volume.";

export function planDestroy(
  runtime: Runtime,
  sandbox: SandboxActor,
  submission: string,
  token: Token,
  sends: boolean,
): Plan<DestroyResult> {
  const { caller, session, origin, declares } = runtime;
  const before = sandbox.state;
  const wasSound = !sandbox.isNew && before !== "failed";

  const isTornDown = async (signal: AbortSignal | undefined): Promise<boolean> => {
    const { receipt } = token;
    if (typeof receipt !== "string") return true;
    return caller.read(
      (call) => session.sandboxes.isDestroyed?.(sandbox.id, receipt, call) ?? true,
      { signal },
    );
  };
  const observe = async (signal: AbortSignal | undefined): Promise<Evidence> => {
    const sighting = await sandbox.poll(signal);
    const { state } = sighting;
    if (state === "deleted" && (await isTornDown(signal))) {
      sandbox.report(sighting, submission);
      return "done";
    }
    if (state === "deleted" || state === "deleting") {
      sandbox.report({ ...sighting, state: "deleting" }, submission);
      return "pending";
    }
    if (state === "outcome-unknown" && state !== before) sandbox.report(sighting, submission);
    if (state !== "failed" || !wasSound) return "absent";
    const message = `Sandbox ${sandbox.id} failed while being destroyed. Call destroy() again.${sandbox.because}`;
    return { failed: new BeachsideError("UNAVAILABLE", message, { effect: "unknown" }) };
  };
  const send = async (): Promise<Evidence> => {
    const { record } = sandbox;
    if (!sends || !record) return sandbox.isOver ? "done" : "pending";
    try {
      const receipt = await caller.mutate((call) => session.sandboxes.destroy(record, call), {
        secrets: sandbox.secrets,
      });
      if (receipt) token.receipt = receipt;
    } catch (error) {
      // Perhaps it expired, or someone else was quicker. Only a read can confirm it.
      if (!hasCode(error, "NOT_FOUND") || (await observe(undefined)) === "absent") throw error;
    }
    return "pending";
  };
  const result = (): DestroyResult => {
    const kept = (kind: "volume" | "image", id: unknown): ResourceReference => ({
      ...origin,
      kind,
      id: String(id),
      ownership: kind === "image" ? "verified-created" : "unknown",
      facts: {},
    });
    const volumes = Object.keys(token)
      .filter((name) => name.startsWith(VOLUME))
      .map((name) => kept("volume", token[name]));
    const durability = declares.volumes?.durable ? "durable" : "unconfirmed";
    return {
      sandboxId: sandbox.id,
      state: "deleted",
      storage: volumes.length > 0 ? durability : "none",
      retainedResources: token.image ? [...volumes, kept("image", token.image)] : volumes,
    };
  };
  return {
    kind: "destroy",
    submission,
    token,
    stages: [{ name: "destroy", send, observe, insists: true }],
    subject: sandbox.subject(submission, sends ? "destroy" : undefined),
    resourceId: () => sandbox.id,
    result,
  };
}

export async function mountsOf(
  { caller, session, declares }: Runtime,
  record: SandboxRecord | undefined,
  signal: AbortSignal | undefined,
): Promise<readonly Mount[]> {
  if (!record || !declares.volumes) return [];
  return (
    record.mounts ??
    caller.read((call) => session.sandboxes.mounts?.(record, call) ?? [], { signal })
  );
}

/** Destroying what is already gone succeeds, and one that is already going is waited for. */
export function submitDestroy(
  runtime: Runtime,
  sandbox: SandboxActor,
  storage: StoragePolicy,
  { submission, ...as }: Submission,
  signal: AbortSignal | undefined,
): Promise<Operation<DestroyResult>> {
  return sandbox.queue.join({ ...as, key: `destroy ${storage}` }, signal, async (preparing) => {
    if (sandbox.isNew || sandbox.state === "deleting") await sandbox.refresh(preparing);
    // An earlier destroy may have gone through. If that cannot be read, this one is still worth sending.
    else if (sandbox.state === "outcome-unknown") await sandbox.refresh(preparing).catch(ignore);
    const mounts = await mountsOf(runtime, sandbox.record, preparing);
    const sends = sandbox.allows("destroy");
    const mayLoseWrites = mounts.length > 0 && !runtime.declares.volumes?.durable;
    if (sends && mayLoseWrites && storage === "require-durable") {
      throw new UnsupportedFeatureError(
        `Sandbox ${sandbox.id} has volumes mounted, and ${runtime.origin.provider} does not confirm that writes to them are durable. ${Advice.allowUnconfirmed}`,
      );
    }
    const token: Token = { sandbox: sandbox.id };
    for (const [index, id] of [...new Set(mounts.map(({ volumeId }) => volumeId))].entries())
      token[VOLUME + index] = id;
    const image = sandbox.record?.labels[Label.image];
    if (image && image !== "-") token.image = image;
    return new Operation(runtime, planDestroy(runtime, sandbox, submission, token, sends), as);
  });
}
