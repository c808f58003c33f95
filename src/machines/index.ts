import type { AnyStateMachine } from "xstate";
import type { ActorKind } from "../contract/states.js";
import { forkMachine, keyedSnapshotMachine, mapMachine, poolMachine } from "./fan-out.js";
import { operationMachine } from "./operation.js";
import { processMachine } from "./process.js";
import { sandboxMachine } from "./sandbox.js";
import { imageMachine, snapshotMachine, volumeMachine } from "./stored.js";

/** Each kind's statechart. All start in `new`, which callers never see. */
export const machines: Readonly<Record<ActorKind, AnyStateMachine>> = {
  sandbox: sandboxMachine,
  snapshot: snapshotMachine,
  volume: volumeMachine,
  image: imageMachine,
  process: processMachine,
  operation: operationMachine,
  pool: poolMachine,
  map: mapMachine,
  fork: forkMachine,
  "keyed-snapshot": keyedSnapshotMachine,
};
