import { adapterSuite } from "beachside/adapter/testing";
import { localSetup } from "../support/local.js";
import { withoutChannels } from "../support/channels.js";

withoutChannels();

const setup = localSetup({
  isolation: "none",
  lifecycle: { suspension: { preserve: "filesystem" } },
});

adapterSuite({ name: "local, without isolation", connect: () => setup });
