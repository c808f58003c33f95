import { type Declaration, Preserve } from "../../adapter.js";

const snapshots = {
  states: { saving: "creating", ready: "ready", failed: "failed" },
  preserve: [Preserve.FILESYSTEM],
  from: ["running", "archived"],
} as const;

export const declaration: Declaration = {
  states: {
    init: "creating",
    provisioning: "creating",
    provisioned: "creating",
    cloning: "creating",
    ready: "running",
    idle: "running",
    running: "running",
    // Our own names, for a stop that is under way and for one that cannot save the disk.
    "stop-pending": "suspending",
    "stop-failing": "running",
    archiving: "suspending",
    archived: "archived",
    error: "failed",
    // It got no machine, and Boat has already removed it.
    cancelled: "deleted",
  },
  networks: ["internet"],
  suspension: [Preserve.FILESYSTEM],
  expiry: "archived",
  lease: { keeps: Preserve.FILESYSTEM, deletes: false },
  resumesFailed: true,
  labels: true,
  idempotentCreates: true,
  env: true,
  processes: true,
  previews: ["protected", "public"],
  snapshots,
  images: { prepared: true },
  // The lowest limit reported for one address is 600 requests a minute, of all kinds.
  pollsPerMinute: 480,
};

/** An account with zero data retention keeps no disk: a stop deletes the sandbox. */
export const withoutRetention: Partial<Declaration> = {
  suspension: [],
  expiry: "deleted",
  lease: { keeps: Preserve.FILESYSTEM, deletes: true },
  snapshots: { ...snapshots, preserve: [] },
};
