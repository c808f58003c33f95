// Boat has no other way. daytona-container-older and local-plain run their whole suites like this.
import { adapterSuite } from "beachside/adapter/testing";
import { afterAll } from "vitest";
import { withoutChannels } from "../support/channels.js";
import { startSimulator } from "../support/providers.js";

withoutChannels();
for (const cloud of ["boxd", "e2b"] as const) {
  const sim = await startSimulator(cloud);
  afterAll(() => sim.close());
  const name = `${cloud}, by single requests`;
  adapterSuite({ name, connect: () => sim.adapter(), guestOnly: true });
}
