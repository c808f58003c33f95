import { Advice } from "../../contract/advice.js";
import { UnsupportedFeatureError } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import type { ResourceReference } from "../../contract/references.js";
import type { DestroyResult } from "../../contract/reports.js";
import type { Mount, SandboxRecord } from "../../contract/session.js";
import type { StoragePolicy } from "../../contract/values.js";
import { ignore } from "../notify.js";
import { Operation } from "../operation.js";
import type { Plan, Submission, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { removalStage } from "./removal.js";

const VOLUME = "volume.";

export function planDestroy(
  runtime: Runtime,
  sandbox: SandboxActor,
  submission: string,
  token: Token,
  sends: boolean,
): Plan<DestroyResult> {
  const { caller, session, origin, declares } = runtime;
  const { secrets } = sandbox;
  const remove = async (record: SandboxRecord): Promise<void> => {
    const receipt = await caller.mutate((call) => session.sandboxes.destroy(record, call), {
      secrets,
    });
    if (receipt) token.receipt = receipt;
    else delete token.receipt;
  };
  const isTornDown = async (signal: AbortSignal | undefined): Promise<boolean> => {
    const { receipt } = token;
    if (typeof receipt !== "string") return true;
    return caller.read(
      (call) => session.sandboxes.isDestroyed?.(sandbox.id, receipt, call) ?? true,
      { signal },
    );
  };
  const stage = removalStage(sandbox, {
    name: "destroy",
    submission,
    remove: token.joined ? undefined : remove,
    isTornDown,
    hearsGone: async (signal) =>
      "awaitDestroyed" in session.sandboxes &&
      caller.read((call) => session.sandboxes.awaitDestroyed?.(sandbox.id, call) ?? false, {
        signal,
      }),
  });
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
    stages: [{ ...stage, insists: true }],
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

/**
 * Sends the request even to a sandbox that only seems gone. Waits for one that is already being
 * deleted.
 */
export function submitDestroy(
  runtime: Runtime,
  sandbox: SandboxActor,
  storage: StoragePolicy,
  { submission, ...as }: Submission,
  signal: AbortSignal | undefined,
): Promise<Operation<DestroyResult>> {
  const arrival = { ...as, key: `destroy ${storage}` };
  return Operation.inLine(runtime, sandbox.queue, arrival, signal, async (preparing) => {
    if (sandbox.isNew || sandbox.state === "deleting") await sandbox.refresh(preparing);
    // An earlier destroy may have gone through. If that cannot be read, this one is still worth sending.
    else if (sandbox.state === "outcome-unknown") await sandbox.refresh(preparing).catch(ignore);
    const mounts = await mountsOf(runtime, sandbox.record, preparing);
    const isUnsafe =
      mounts.length > 0 && !runtime.declares.volumes?.durable && storage === "require-durable";
    if (isUnsafe && sandbox.step === "presumed") await sandbox.refresh(preparing);
    const sends = sandbox.allows("destroy") && !(isUnsafe && sandbox.isOver);
    if (sends && isUnsafe) {
      throw new UnsupportedFeatureError(
        `Sandbox ${sandbox.id} has volumes mounted, and ${runtime.origin.provider} does not confirm that writes to them are durable. ${Advice.allowUnconfirmed}`,
      );
    }
    const token: Token = { sandbox: sandbox.id, ...(!sends && { joined: true }) };
    for (const [index, id] of [...new Set(mounts.map(({ volumeId }) => volumeId))].entries())
      token[VOLUME + index] = id;
    const image = sandbox.record?.labels[Label.image];
    if (image && image !== "-") token.image = image;
    const isAwaited = sends || sandbox.state === "deleting";
    const receipt = sandbox.record && runtime.session.sandboxes.receiptFor?.(sandbox.record);
    if (isAwaited && receipt) token.receipt = receipt;
    return planDestroy(runtime, sandbox, submission, token, sends);
  });
}
