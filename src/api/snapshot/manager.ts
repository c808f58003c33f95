import type { SnapshotInfo } from "../../contract/reports.js";
import type { Context } from "../context.js";
import { presentSandbox, type SnapshotHandle } from "../sandbox/handle.js";
import { type StoredManager, storedManager } from "../stored/manager.js";
import {
  getOrCreateSnapshot,
  type SnapshotBuild,
  type SnapshotBuildOptions,
} from "./get-or-create.js";
import { Snapshot } from "./handle.js";

/** `client.snapshots`. */
export interface SnapshotManager extends StoredManager<"snapshot", SnapshotHandle, SnapshotInfo> {
  /**
   * The one snapshot for a key. If there is none, one caller of any process runs `build` in a new
   * sandbox and captures it, while the others wait. A build that fails leaves nothing.
   */
  getOrCreate(
    key: string,
    build: SnapshotBuild,
    options?: SnapshotBuildOptions,
  ): Promise<SnapshotHandle>;
}

export function snapshotManager(context: Context): SnapshotManager {
  return {
    ...storedManager(context, "snapshot", (actor) => new Snapshot(context, actor, presentSandbox)),
    getOrCreate: (key, build, options) => getOrCreateSnapshot(context, key, build, options),
  };
}
