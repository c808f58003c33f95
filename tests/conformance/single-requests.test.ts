// Boat has no other way. daytona-container-older and local-plain run their whole suites like this.
import { adapterSuite } from "beachside/adapter/testing";
import { startBoxdSimulator } from "beachside/simulators";
import { afterAll } from "vitest";
import { withoutChannels } from "../support/channels.js";

withoutChannels();
const sim = await startBoxdSimulator();
afterAll(() => sim.close());

adapterSuite({ name: "boxd, by single requests", connect: () => sim.adapter(), guestOnly: true });
