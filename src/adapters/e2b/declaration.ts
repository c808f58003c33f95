import { type Declaration, Preserve } from "../../adapter.js";
import { NETWORKS } from "./settings.js";

const KEEPS = Preserve.FILESYSTEM_AND_MEMORY;

const snapshots = {
  states: { ready: "ready" },
  preserve: [KEEPS],
  from: ["running"],
  pinnedByCopies: true,
} as const;

export const declaration: Declaration = {
  // The last is ours, for a sandbox that another tool paused without its memory.
  states: { running: "running", paused: "paused", "paused-filesystem": "archived" },
  networks: NETWORKS,
  allowLists: true,
  suspension: [KEEPS],
  expiry: "paused",
  lease: { keeps: KEEPS, deletes: false },
  labels: true,
  env: true,
  processes: true,
  forwards: true,
  previews: ["protected"],
  snapshots,
  volumes: {
    states: { ready: "ready" },
    uniqueSubmissions: true,
    readOnly: false,
    subpaths: false,
    atRestore: true,
    // They are mounted with synchronous writes.
    durable: true,
  },
  images: { prepared: true },
  // A quarter of what a team may send, of all kinds.
  pollsPerMinute: 10_000,
};

export const whenEphemeral: Partial<Declaration> = {
  suspension: [],
  expiry: "deleted",
  lease: { keeps: KEEPS, deletes: true },
  snapshots: { ...snapshots, preserve: [] },
};
