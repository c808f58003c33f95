export { startDaytonaSimulator } from "./simulators/daytona/simulator.js";
export type {
  DaytonaPermission,
  DaytonaSimulator,
  DaytonaSimulatorOptions,
  DaytonaStage,
  DaytonaSwitches,
} from "./simulators/daytona/types.js";
export { startBoxdSimulator } from "./simulators/boxd/index.js";
export type { BoxdSimulatorOptions } from "./simulators/boxd/options.js";
export type {
  Fault,
  FaultSelector,
  Outside,
  RecordedMessage,
  RequestFault,
  SimulatedArtifact,
  SimulatedResources,
  SimulatedSandbox,
  Simulator,
  SimulatorAction,
  SimulatorClock,
  SimulatorEffect,
  SimulatorOptions,
  SimulatorRateLimit,
  SimulatorRequest,
} from "./simulators/kit/types.js";
export {
  type BoatSimulator,
  type BoatSimulatorOptions,
  startBoatSimulator,
} from "./simulators/boat/index.js";
export type { BoatSwitches } from "./simulators/boat/switches.js";
export { type E2bSimulator, startE2bSimulator } from "./simulators/e2b/index.js";
export type { E2bSimulatorOptions, E2bSwitches } from "./simulators/e2b/options.js";
