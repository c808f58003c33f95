import type { SnapshotInfo } from "../../contract/reports.js";
import type { Context } from "../context.js";
import { presentSandbox, type SnapshotHandle } from "../sandbox/handle.js";
import { type StoredManager, storedManager } from "../stored/manager.js";
import { Snapshot } from "./handle.js";

/** `client.snapshots`. */
export type SnapshotManager = StoredManager<"snapshot", SnapshotHandle, SnapshotInfo>;

export function snapshotManager(context: Context): SnapshotManager {
  return storedManager(
    context,
    "snapshot",
    (actor) => new Snapshot(context, actor, presentSandbox),
  );
}
