import type { Runtime } from "../../actors/runtime.js";
import type { SnapshotInfo } from "../../contract/reports.js";
import { presentSnapshot, type SnapshotHandle } from "../sandbox/handle.js";
import { type StoredManager, storedManager } from "../stored/manager.js";
import { getOrCreateSnapshot, type SnapshotBuild, type SnapshotBuildOptions } from "./keyed.js";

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

export function snapshotManager(runtime: Runtime): SnapshotManager {
  return {
    ...storedManager(runtime, "snapshot", presentSnapshot),
    getOrCreate: (key, build, options) => getOrCreateSnapshot(runtime, key, build, options),
  };
}
