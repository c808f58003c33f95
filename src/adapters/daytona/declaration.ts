import { type Declaration, Preserve } from "../../adapter.js";
import { type Config, NETWORKS } from "./settings.js";

const ANY_PRESERVE = [Preserve.FILESYSTEM, Preserve.FILESYSTEM_AND_MEMORY];

/** One native resource, the snapshot, is behind both snapshots and images. */
const snapshotStates = {
  pending: "creating",
  pulling: "creating",
  building: "creating",
  snapshotting: "creating",
  active: "ready",
  inactive: "unavailable",
  removing: "deleting",
  error: "failed",
  build_failed: "failed",
} as const;

const volumes = {
  states: {
    pending_create: "creating",
    creating: "creating",
    ready: "ready",
    pending_delete: "deleting",
    deleting: "deleting",
    deleted: "deleted",
    error: "failed",
  },
  readOnly: false,
  subpaths: true,
  atRestore: true,
  durable: false,
  uniqueSubmissions: true,
} as const;

export const declaration: Declaration = {
  states: {
    creating: "creating",
    pending_build: "creating",
    building_snapshot: "creating",
    pulling_snapshot: "creating",
    starting: "creating",
    restoring: "creating",
    resuming: "resuming",
    started: "running",
    snapshotting: "capturing",
    // Like a capture, these two hold the sandbox for a while and then put it back as it was.
    forking: "capturing",
    resizing: "capturing",
    stopping: "suspending",
    pausing: "suspending",
    paused: "paused",
    stopped: "archived",
    // Its disk is moving to cold storage, and a start is accepted meanwhile.
    archiving: "archived",
    archived: "archived",
    destroying: "deleting",
    destroyed: "deleted",
    error: "failed",
    build_failed: "failed",
  },
  networks: NETWORKS,
  allowLists: true,
  suspension: ANY_PRESERVE,
  expiry: "deleted",
  lease: { keeps: Preserve.FILESYSTEM, deletes: true },
  resumesFailed: true,
  labels: true,
  listsOwnOnly: true,
  uniqueSubmissions: true,
  env: true,
  processes: true,
  forwards: true,
  previews: ["protected"],
  snapshots: { states: snapshotStates, preserve: ANY_PRESERVE, from: ["running", "archived"] },
  volumes,
  images: {
    prepared: true,
    oci: "built",
    dockerfiles: true,
    states: snapshotStates,
    uniqueSubmissions: true,
  },
  // The lowest tier allows 10,000 requests a minute, which other calls share.
  pollsPerMinute: 8000,
};

/** Where a connection's settings offer less than the adapter can. */
export function narrowedBy({ network, lifecycle, ephemeral }: Config): Partial<Declaration> {
  const { preserve } = lifecycle.suspension;
  return {
    suspension: ephemeral ? [] : preserve ? [preserve] : ANY_PRESERVE,
    volumes: { ...volumes, atRestore: network !== "blocked" },
  };
}
