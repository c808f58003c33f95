import { type Declaration, Preserve } from "../../adapter.js";

export const declaration: Declaration = {
  states: {
    pending: "creating",
    starting: "creating",
    running: "running",
    migrating: "resuming",
    suspended: "paused",
    standby: "paused",
    hibernated: "paused",
    stopped: "archived",
    failed: "failed",
    destroyed: "deleted",
  },
  networks: ["internet", "blocked"],
  allowLists: true,
  suspension: [Preserve.FILESYSTEM_AND_MEMORY],
  expiry: "deleted",
  lease: { keeps: Preserve.FILESYSTEM_AND_MEMORY, deletes: true },
  labels: true,
  // A machine is named for its submission, and boxd refuses a name that is taken.
  uniqueSubmissions: true,
  env: true,
  processes: true,
  forwards: true,
  previews: ["public"],
  snapshots: {
    states: {
      pending: "creating",
      ready: "ready",
      failed: "failed",
      // Where a ready snapshot is stored, when that is not a place it can be restored from.
      archiving: "unavailable",
      archived: "unavailable",
      unarchiving: "unavailable",
    },
    preserve: [Preserve.FILESYSTEM_AND_MEMORY],
    from: ["running"],
  },
  volumes: {
    states: { creating: "creating", ready: "ready", destroyed: "deleted" },
    readOnly: true,
    subpaths: false,
    atRestore: false,
    durable: false,
  },
  images: { oci: "direct" },
};
