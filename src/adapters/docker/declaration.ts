import { type Declaration, Preserve } from "../../adapter.js";
import { NETWORKS } from "./settings.js";

const STORED_STATES = { ready: "ready" } as const;

export const declaration: Declaration = {
  states: {
    // Ours, for a container that `needsSetUp`. Only a running sandbox is set up.
    unfinished: "running",
    running: "running",
    restarting: "creating",
    paused: "paused",
    stopping: "suspending",
    stopped: "archived",
    exited: "archived",
    // Podman can show these three after a reboot.
    created: "archived",
    configured: "archived",
    initialized: "archived",
    removing: "deleting",
    dead: "failed",
  },
  networks: NETWORKS,
  // Not a pause, which would also halt the process that keeps the container's deadline.
  suspension: [Preserve.FILESYSTEM],
  expiry: "deleted",
  lease: { keeps: Preserve.FILESYSTEM, deletes: true },
  labels: true,
  listsOwnOnly: true,
  uniqueSubmissions: true,
  env: true,
  processes: true,
  forwards: true,
  snapshots: {
    states: STORED_STATES,
    preserve: [Preserve.FILESYSTEM],
    labels: true,
    from: ["running", "archived"],
  },
  volumes: {
    states: STORED_STATES,
    uniqueSubmissions: true,
    readOnly: true,
    // Podman takes a subpath, and mounts the whole volume.
    subpaths: false,
    atRestore: true,
    durable: true,
  },
  images: {
    oci: "direct",
    prepared: true,
    dockerfiles: true,
    states: { ...STORED_STATES, building: "creating", failed: "failed" },
  },
};
