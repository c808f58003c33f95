import type { Declaration } from "../../contract/declaration.js";
import { Preserve } from "../../contract/values.js";
import { type Config, NETWORKS } from "./settings.js";

const STORED_STATES = { ready: "ready", damaged: "failed" } as const;

export const declaration: Declaration = {
  states: {
    starting: "creating",
    running: "running",
    suspending: "suspending",
    frozen: "paused",
    stopped: "archived",
    capturing: "capturing",
    damaged: "failed",
  },
  networks: NETWORKS,
  allowLists: true,
  suspension: [Preserve.FILESYSTEM_AND_MEMORY, Preserve.FILESYSTEM],
  expiry: "deleted",
  lease: { keeps: Preserve.FILESYSTEM, deletes: true },
  labels: true,
  uniqueSubmissions: true,
  env: true,
  processes: true,
  forwards: true,
  previews: ["public"],
  snapshots: {
    states: STORED_STATES,
    preserve: [Preserve.FILESYSTEM],
    from: ["running", "paused", "archived"],
    labels: true,
  },
  volumes: {
    states: STORED_STATES,
    readOnly: true,
    subpaths: true,
    atRestore: true,
    durable: true,
  },
};

/** A plain directory has nothing to mount a volume on, and no network of its own. */
export function narrowedBy({ isolation }: Config): Partial<Declaration> {
  return isolation === "none"
    ? { networks: ["internet", "unrestricted"], allowLists: false, volumes: undefined }
    : {};
}
