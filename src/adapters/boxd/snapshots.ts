import {
  type Call,
  pageOf,
  Preserve,
  refused,
  type SnapshotPort,
  type SnapshotRecord,
} from "../../adapter.js";
import { type Connection, nameFor } from "./connection.js";
import { nullIfMissing } from "./errors.js";
import type { MachineRecord } from "./machines.js";
import { mountsOf } from "./volumes.js";
import {
  capturedSchema,
  type Snapshot,
  snapshotSchema,
  snapshotsSchema,
  versionsSchema,
} from "./wire.js";

export interface CaptureRecord extends SnapshotRecord {
  /** Undefined until the first capture has landed. */
  readonly version: number | undefined;
  readonly os: string;
  readonly vcpus: number;
  readonly memoryBytes: number;
}

function toRecord(snapshot: Snapshot): CaptureRecord {
  const { id, name, os, status, storage, version, memoryBytes } = snapshot;
  const shelved = status === "ready" && storage !== "local";
  return {
    id,
    name,
    os,
    memoryBytes,
    nativeState: shelved ? storage : status,
    reason: shelved ? "only a snapshot in local storage can be restored" : undefined,
    createdAt: snapshot.createdAt,
    sizeBytes: snapshot.sizeBytes || undefined,
    preserve: Preserve.FILESYSTEM_AND_MEMORY,
    version: version ?? undefined,
    vcpus: snapshot.vcpu,
    facts: version === null ? {} : { version },
  };
}

export function snapshotPort(connection: Connection): SnapshotPort<MachineRecord, CaptureRecord> {
  const { api, org } = connection;

  const read = (idOrName: string, call: Call): Promise<Snapshot | null> =>
    api
      .read(`read snapshot ${idOrName}`, snapshotSchema, call, ({ snapshots }) =>
        snapshots.get(idOrName, { org }),
      )
      .catch(nullIfMissing);

  /** The snapshot's own `version` hides a save that is under way or staged. */
  async function isSavedAgain(
    { id, version }: Snapshot,
    ours: number,
    call: Call,
  ): Promise<boolean> {
    if (version !== null && version !== ours) return true;
    const versions = await api
      .read(`list the versions of snapshot ${id}`, versionsSchema, call, ({ snapshots }) =>
        snapshots.versions(id, { org }),
      )
      .catch(nullIfMissing);
    return (versions ?? []).some(
      (other) => other.version > ours && (other.status === "saving" || other.staged),
    );
  }

  return {
    async plan({ id }, _preserve, call) {
      if ((await mountsOf(connection, id, call)).length === 0)
        return { preserve: Preserve.FILESYSTEM_AND_MEMORY };
      throw refused(
        "UNSUPPORTED",
        `Sandbox ${id} has disks mounted, which a boxd restore cannot attach. Snapshot a sandbox without mounts.`,
      );
    },

    async capture({ id, os }, { submission }, call) {
      const made = await api.read(`snapshot machine ${id}`, capturedSchema, call, ({ snapshots }) =>
        snapshots.create(id, nameFor(submission)),
      );
      const unread = { sizeBytes: 0, vcpu: 0, memoryBytes: 0, createdAt: undefined };
      const version = made.version || null;
      return toRecord({ ...made, ...unread, os, version, status: "pending", storage: "local" });
    },

    async get({ id, facts }, call) {
      const snapshot = await read(id, call);
      if (snapshot?.id !== id) return null;
      const { version } = facts;
      if (typeof version !== "number" || !(await isSavedAgain(snapshot, version, call)))
        return toRecord(snapshot);
      throw refused(
        "CONFLICT",
        `Snapshot ${id} has been saved again since version ${version}, which this reference stands for. To use the new version, take its reference from snapshots.list().`,
      );
    },

    async find(submission, call) {
      const snapshot = await read(nameFor(submission), call);
      return snapshot && toRecord(snapshot);
    },

    async list(page, call) {
      const all = await api.read("list snapshots", snapshotsSchema, call, ({ snapshots }) =>
        snapshots.list({ org }),
      );
      return pageOf(all.map(toRecord), page);
    },

    delete: ({ id }, call) =>
      api.send(`delete snapshot ${id}`, call, ({ snapshots }) => snapshots.delete(id, { org })),
  };
}
