import {
  type Call,
  path,
  Preserve,
  readJson,
  refused,
  type SnapshotPort,
  type SnapshotRecord,
  unconfirmed,
} from "../../adapter.js";
import type { Api } from "./api.js";
import { hasCode } from "./errors.js";
import { requireAutoPause, type Sandbox } from "./records.js";
import { replies } from "./wire.js";

const PREFIX = "beachside-snapshot-";
const preserve = Preserve.FILESYSTEM_AND_MEMORY;

/** E2B lists only finished snapshots, and says nothing of them but their ids. */
function snapshotRecord({ snapshotID: id }: { snapshotID: string }): SnapshotRecord {
  const [, name] = /\/([^:]+)/.exec(id) ?? [];
  return {
    id,
    name,
    nativeState: "ready",
    preserve: name?.startsWith(PREFIX) ? preserve : undefined,
  };
}

export function snapshotPort(api: Api): SnapshotPort<Sandbox> {
  async function named(name: string, call: Call): Promise<SnapshotRecord[]> {
    const request = { path: "/snapshots", query: { name } };
    return (await api.page(request, {}, replies.snapshots, call)).items.map(snapshotRecord);
  }

  async function find(submission: string, call: Call): Promise<SnapshotRecord | null> {
    const name = PREFIX + submission;
    return (await named(name, call)).find((found) => found.name === name) ?? null;
  }

  return {
    find,

    plan(source) {
      requireAutoPause(source, "snapshot");
      return { preserve };
    },

    async capture({ id }, { submission }, call) {
      const json = { name: PREFIX + submission };
      const request = { path: path`/sandboxes/${id}/snapshots`, json, blocks: true };
      try {
        const reply = await api.send({ method: "POST", ...request }, call);
        return snapshotRecord(readJson(reply, replies.snapshot));
      } catch (error) {
        // Another client is capturing it, which a read does not show.
        if (hasCode(error, "CONFLICT"))
          throw refused("CONFLICT", error.message, { retryable: true });
        if (!hasCode(error, "NOT_FOUND")) throw error;
        // A source that is killed during the capture can still leave the snapshot.
        const made = await find(submission, call).catch(() => {
          throw unconfirmed(error.message);
        });
        if (made) return made;
        throw error;
      }
    },

    get: async ({ id }, call) => (await named(id, call)).find((found) => found.id === id) ?? null,

    async list(page, call) {
      const listed = await api.page({ path: "/snapshots" }, page, replies.snapshots, call);
      return { ...listed, items: listed.items.map(snapshotRecord) };
    },

    delete: ({ id }, call) =>
      api.deleteSnapshot(id, call).catch((error: unknown) => {
        if (!hasCode(error, "INVALID_ARGUMENT")) throw error;
        const fix = "Destroy the sandboxes that were made from it first, paused ones too.";
        throw refused("CONFLICT", `${error.message}. ${fix}`);
      }),
  };
}
