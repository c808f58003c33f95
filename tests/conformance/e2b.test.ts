import { adapterSuite } from "beachside/adapter/testing";
import { startE2bSimulator } from "beachside/simulators";
import { afterAll } from "vitest";

const simulator = await startE2bSimulator();
afterAll(() => simulator.close());

adapterSuite({ name: "E2B", connect: () => simulator.adapter() });
