import { Advice } from "../../contract/advice.js";
import { UnsupportedFeatureError } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import type { ResourceReference } from "../../contract/references.js";
import type { DestroyResult } from "../../contract/reports.js";
import type { Mount } from "../../contract/session.js";
import type { StoragePolicy } from "../../contract/values.js";
import { ignore } from "../notify.js";
import { Operation } from "../operation.js";
import type { Plan, Sending, Ticket, Token } from "../plan.js";
import type { SandboxActor } from "../sandbox.js";
import { removalStage } from "./removal.js";

const VOLUME = "volume.";

function resultOf({ id: sandboxId, runtime }: SandboxActor, token: Token): DestroyResult {
  const kept = (kind: "volume" | "image", id: unknown): ResourceReference => {
    const ownership = kind === "image" ? "verified-created" : "unknown";
    return { ...runtime.origin, kind, id: String(id), ownership, facts: {} };
  };
  const names = Object.keys(token).filter((name) => name.startsWith(VOLUME));
  const volumes = names.map((name) => kept("volume", token[name]));
  const durability = runtime.declares.volumes?.durable ? "durable" : "unconfirmed";
  const storage = volumes.length > 0 ? durability : "none";
  const retainedResources = token.image ? [...volumes, kept("image", token.image)] : volumes;
  return { sandboxId, state: "deleted", storage, retainedResources };
}

export function planDestroy(
  sandbox: SandboxActor,
  ticket: Ticket,
  sends = false,
): Plan<DestroyResult> {
  const { id, port } = sandbox;
  const { token } = ticket;
  const stage = removalStage(sandbox, ticket, {
    name: "destroy",
    async remove(record) {
      const receipt = await sandbox.mutate((call) => port.destroy(record, call));
      if (receipt) token.receipt = receipt;
      else delete token.receipt;
    },
    isTornDown: async (signal) =>
      typeof token.receipt !== "string" ||
      sandbox.read((call) => port.isDestroyed?.(id, String(token.receipt), call) ?? true, signal),
    hearsGone: async (signal) =>
      "awaitDestroyed" in port &&
      sandbox.read((call) => port.awaitDestroyed?.(id, call) ?? false, signal),
  });
  return {
    kind: "destroy",
    resource: sandbox,
    stages: [{ insists: true, ...stage }],
    subject: sandbox.subject(ticket.submission, sends ? "destroy" : undefined),
    result: () => resultOf(sandbox, token),
    ...ticket,
  };
}

export async function mountsOf(
  sandbox: SandboxActor,
  signal?: AbortSignal,
): Promise<readonly Mount[]> {
  const { record, port, runtime } = sandbox;
  if (!record || !runtime.declares.volumes) return [];
  return record.mounts ?? sandbox.read((call) => port.mounts?.(record, call) ?? [], signal);
}

/** Sends the request even to a sandbox that only seems gone. Waits for one that is being deleted. */
export function submitDestroy(
  sandbox: SandboxActor,
  storage: StoragePolicy,
  as: Sending = {},
): Promise<Operation<DestroyResult>> {
  const { declares, origin, limits } = sandbox.runtime;
  const key = `destroy ${storage}`;
  return Operation.inLine(sandbox, { key, ...as }, async (signal, submission) => {
    await limits.spreadOut();
    if (sandbox.isNew || sandbox.state === "deleting") await sandbox.refresh(signal);
    // An earlier destroy may have gone through. If that cannot be read, this one is still worth sending.
    else if (sandbox.state === "outcome-unknown") await sandbox.refresh(signal).catch(ignore);
    const mounts = await mountsOf(sandbox, signal);
    const isUnsafe =
      mounts.length > 0 && !declares.volumes?.durable && storage === "require-durable";
    if (isUnsafe && sandbox.step === "presumed") await sandbox.refresh(signal);
    const sends = sandbox.allows("destroy") && !(isUnsafe && sandbox.isOver);
    if (sends && isUnsafe) {
      const message = `Sandbox ${sandbox.id} has volumes mounted, and ${origin.provider} does not confirm that writes to them are durable. ${Advice.allowUnconfirmed}`;
      throw new UnsupportedFeatureError(message);
    }
    const token: Token = { sandbox: sandbox.id, ...(!sends && { joined: true }) };
    for (const [index, id] of [...new Set(mounts.map(({ volumeId }) => volumeId))].entries())
      token[VOLUME + index] = id;
    const image = sandbox.record?.labels[Label.image];
    if (image && image !== "-") token.image = image;
    const receipt = sandbox.record && sandbox.port.receiptFor?.(sandbox.record);
    if ((sends || sandbox.state === "deleting") && receipt) token.receipt = receipt;
    return planDestroy(sandbox, { submission, token }, sends);
  });
}
