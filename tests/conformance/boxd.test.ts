import { adapterSuite } from "beachside/adapter/testing";
import { startBoxdSimulator } from "beachside/simulators";
import { afterAll } from "vitest";

const simulator = await startBoxdSimulator();
afterAll(() => simulator.close());

adapterSuite({ name: "boxd", connect: () => simulator.adapter() });
