import { adapterSuite } from "beachside/adapter/testing";
import { startBoatSimulator } from "beachside/simulators";
import { afterAll } from "vitest";

const sim = await startBoatSimulator();
afterAll(() => sim.close());

adapterSuite({ name: "Boat", connect: () => sim.adapter() });
