import {
  type Simulator,
  type SimulatorOptions,
  startBoatSimulator,
  startBoxdSimulator,
  startDaytonaSimulator,
} from "beachside/simulators";

export type CloudName = keyof typeof SIMULATORS;

const SIMULATORS = {
  daytona: startDaytonaSimulator,
  boat: startBoatSimulator,
  boxd: startBoxdSimulator,
};

export const CLOUDS = Object.keys(SIMULATORS) as CloudName[];

/** One of the three simulators, in the shape that they share. */
export function startSimulator(name: CloudName, options?: SimulatorOptions) {
  return SIMULATORS[name](options) as Promise<Simulator>;
}
