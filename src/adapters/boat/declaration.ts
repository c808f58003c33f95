import type { Declaration } from "../../contract/declaration.js";
import { Preserve } from "../../contract/values.js";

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
    // Boat shows these two as up, beside a stop operation that it will carry through.
    "stop-pending": "suspending",
    "stop-failing": "suspending",
    archiving: "suspending",
    archived: "archived",
    error: "failed",
    // It got no machine, and Boat has already removed it.
    cancelled: "deleted",
  },
  networks: ["internet"],
  suspension: [Preserve.FILESYSTEM],
  expiry: "archived",
  labels: true,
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
  snapshots: { ...snapshots, preserve: [] },
};
