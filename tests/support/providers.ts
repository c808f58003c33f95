import {
  type Simulator,
  type SimulatorOptions,
  startBoatSimulator,
  startBoxdSimulator,
  startDaytonaSimulator,
  startE2bSimulator,
} from "beachside/simulators";

export type CloudName = keyof typeof SIMULATORS;

const SIMULATORS = {
  daytona: startDaytonaSimulator,
  boat: startBoatSimulator,
  boxd: startBoxdSimulator,
  e2b: startE2bSimulator,
};

export const CLOUDS = Object.keys(SIMULATORS) as CloudName[];

/** The phase of a sandbox whose lifetime has ended, where it is not deleted. */
export const ONCE_EXPIRED: Partial<Record<CloudName, string>> = { boat: "stopped", e2b: "paused" };

/** E2B has no failed state, shows no sandbox until it runs, and answers a change when it is done. */
export const showsProgress = (name: CloudName) => name !== "e2b";

/** One of the simulators, in the shape that they share. */
export function startSimulator(name: CloudName, options?: SimulatorOptions) {
  return SIMULATORS[name](options) as Promise<Simulator>;
}
