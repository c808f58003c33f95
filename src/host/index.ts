// Guests on this machine, for the local adapter and the simulators.
export { copyDisk } from "./disk.js";
export { describeProcess, hasErrno, livePid, readIfPresent } from "./identity.js";
export { checkIsolation } from "./isolations.js";
export { Machine } from "./machine.js";
export { checkNetwork } from "./network.js";
export { markOf, removeTree, runScript, spawnScript } from "./scripts.js";
export { SYSTEM_DIRECTORIES } from "./system-view.js";
export type {
  GuestProcess,
  GuestStream,
  HostMount,
  Isolation,
  MachineOptions,
  MachineStatus,
  Network,
  RunResult,
  SpawnOptions,
} from "./types.js";
