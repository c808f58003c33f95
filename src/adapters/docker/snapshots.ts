import { posix } from "node:path";
import {
  type Call,
  pageOf,
  Preserve,
  refused,
  type SnapshotPort,
  type SnapshotRecord,
} from "../../adapter.js";
import type { Engine } from "./api.js";
import type { Allocated, DockerSandbox } from "./records.js";
import { STATE } from "./state.js";
import { readTag, retire, SNAPSHOTS, tagsIn } from "./tags.js";
import * as wire from "./wire.js";

const SOURCE = "beachside.source";
/** JSON in base64url, which passes through a Dockerfile line as it is. */
const LABELS = "beachside.labels";
const COMMIT_SECONDS = 1800;
const preserve = Preserve.FILESYSTEM;

/** A commit leaves out every volume, also those that the engine made for an image's `VOLUME`. */
export async function checkCommit(
  engine: Engine,
  { containerId, spec }: Allocated,
  call: Call,
): Promise<void> {
  const found = await engine.read(`GET /containers/${containerId}/json`, wire.mounted, call);
  const meant = [STATE, ...spec.mounts.map(({ path }) => posix.resolve("/", path))];
  const lost = (found?.Mounts ?? [])
    .filter(({ Type }) => Type === "volume")
    .map(({ Destination }) => posix.resolve("/", Destination))
    .filter((path) => !meant.includes(path));
  if (lost.length === 0) return;
  throw refused(
    "UNSUPPORTED",
    `A snapshot or fork would lack the files in ${lost.join(", ")}, which the image declares as VOLUME. Use an image without that, or mount a volume there.`,
  );
}

export function snapshotPort(engine: Engine): SnapshotPort<DockerSandbox> {
  async function read(id: string, call: Call): Promise<SnapshotRecord | null> {
    const found = await readTag(engine, SNAPSHOTS, id, call);
    if (!found) return null;
    const { [SOURCE]: sourceSandboxId, [LABELS]: encoded = "" } = found.engineLabels;
    const labels = wire.fromJson(wire.strings, Buffer.from(encoded, "base64url").toString());
    return { ...found.record, preserve, sourceSandboxId, labels };
  }

  return {
    get: ({ id }, call) => read(id, call),
    find: read,
    delete: ({ id }, call) => retire(engine, SNAPSHOTS, id, call),

    async plan(source, _preserve, call) {
      await checkCommit(engine, source, call);
      return { preserve };
    },

    async list(request, call) {
      const page = pageOf(await tagsIn(engine, SNAPSHOTS, call), request);
      const records = await Promise.all(page.items.map(({ id }) => read(id, call)));
      return { ...page, items: records.filter((record) => record !== null) };
    },

    async capture({ id, containerId, nativeState }, { submission, labels }, call) {
      const encoded = Buffer.from(JSON.stringify(labels)).toString("base64url");
      const own = { [wire.KIND]: "snapshot", [wire.SPEC]: "-", [SOURCE]: id, [LABELS]: encoded };
      const changes = Object.entries(own).map(([key, value]) => `LABEL ${key}=${value}`);
      const commit = (pause: boolean): Promise<unknown> => {
        const query = { container: containerId, repo: SNAPSHOTS, tag: submission, pause, changes };
        const request = { query, body: { json: {} }, holdSeconds: COMMIT_SECONDS };
        return engine.send("POST /commit", request, call);
      };
      await commit(nativeState === "running").catch((error: Error) => {
        // Without cgroups an engine cannot pause, and says so before it copies anything.
        if (!/paus.*cgroup/is.test(error.message)) throw error;
        return commit(false);
      });
    },
  };
}
