// Guests on this machine, for the local adapter and the simulators.
export { copyDisk } from "./disk.js";
export { checkIsolation } from "./isolations.js";
export { Machine } from "./machine.js";
export { removeTree } from "./scripts.js";
export type {
  GuestProcess,
  HostMount,
  Isolation,
  MachineOptions,
  MachineStatus,
  Network,
  RunResult,
  SpawnOptions,
} from "./types.js";
