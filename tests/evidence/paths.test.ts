import { modelSuite } from "beachside/adapter/testing";
import { afterAll, describe } from "vitest";
import { localSetup } from "../support/local.js";
import { startSimulator } from "../support/providers.js";
import { TARGETS } from "./targets.js";

const simulated = await Promise.all(
  TARGETS.map(async ({ name, cloud, config }) => {
    const simulator = await startSimulator(cloud, { transitionMs: 1 });
    afterAll(() => simulator.close());
    return { name, connect: () => simulator.adapter(config) };
  }),
);
const local = localSetup();

describe.concurrent("the statecharts", () => {
  for (const adapter of [{ name: "local", connect: () => local }, ...simulated])
    modelSuite(adapter);
});
