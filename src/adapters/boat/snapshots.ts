import {
  type Facts,
  pageOf,
  Preserve,
  refused,
  type SnapshotPort,
  type SnapshotRecord,
} from "../../adapter.js";
import type { BoatApi } from "./api.js";
import { type BoatSandbox, requireDisk } from "./records.js";
import type { WireSnapshot } from "./wire.js";

export const SNAPSHOT_PREFIX = "beachside-snapshot-";
const NAME = /^[a-z0-9][a-z0-9-]*$/;

/** Saving to a name replaces what it held, so each capture gets its own. */
const nameFor = (submission: string): string => SNAPSHOT_PREFIX + submission;

function snapshotRecord(wire: WireSnapshot): SnapshotRecord {
  const { name, status, snapshotId } = wire;
  return {
    id: name,
    name,
    nativeState: status,
    preserve: Preserve.FILESYSTEM,
    sourceSandboxId: wire.sourceSandboxId ?? undefined,
    createdAt: wire.createdAt ?? undefined,
    sizeBytes: wire.sizeBytes ?? undefined,
    reason: wire.error ?? undefined,
    facts: status === "ready" && snapshotId ? { snapshotId } : {},
  };
}

/** Throws if the name has been saved again, or is being, since the reference was made. */
function pinned(wire: WireSnapshot, { snapshotId }: Facts): WireSnapshot {
  if (snapshotId === undefined) return wire;
  if (wire.snapshotId !== snapshotId || wire.status === "saving") {
    throw refused(
      "CONFLICT",
      `Snapshot ${wire.name} was saved again outside Beachside, so this reference is out of date. snapshots.list() gives the new one.`,
    );
  }
  // A second save that failed left the first capture as it was.
  return wire.status === "failed" ? { ...wire, status: "ready", error: null } : wire;
}

export function snapshotPort(api: BoatApi): SnapshotPort<BoatSandbox> {
  return {
    plan(source) {
      requireDisk(source, "snapshot");
      return { preserve: Preserve.FILESYSTEM };
    },

    capture: async ({ id }, { submission }, call) =>
      snapshotRecord(await api.saveSnapshot(id, nameFor(submission), call)),

    async get({ id, facts }, call) {
      const wire = NAME.test(id) ? await api.snapshot(id, call) : null;
      return wire && snapshotRecord(pinned(wire, facts));
    },

    async find(submission, call) {
      const wire = await api.snapshot(nameFor(submission), call);
      return wire && snapshotRecord(wire);
    },

    list: async (page, call) => pageOf((await api.snapshots(call)).map(snapshotRecord), page),

    delete: ({ id }, call) => api.deleteSnapshot(id, call),
  };
}
