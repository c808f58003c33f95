// What is measured, by the name that selects it.
import type { Measure } from "../table.js";
import { guestMemory, pool, sessions, small } from "./calls.js";
import { e2b } from "./e2b.js";
import { emptyMap, map, mapHeap } from "./fan-out.js";
import { fleet, handles, idle, leaks } from "./fleets.js";
import { cold, create, importing, lateDownload, warmJob } from "./jobs.js";
import { trees } from "./trees.js";

export const MEASURES: Record<string, Measure> = {
  cold,
  exec: warmJob("Warm `exec`", "exec", { rounds: 50, most: 0.85 }),
  live: warmJob("Warm `exec` with `onOutput`", "liveExec", { rounds: 50, most: 1 }),
  small,
  sessions,
  pool,
  create,
  upload: warmJob("16 MiB upload", "upload", { rounds: 9, most: 1.2 }),
  download: warmJob("16 MiB download", "download", { rounds: 9, most: 0.8 }),
  "late-download": lateDownload,
  trees,
  memory: guestMemory,
  fleet,
  map,
  "map-empty": emptyMap,
  "map-heap": mapHeap,
  import: importing,
  handles,
  leaks,
  idle,
  e2b,
};
