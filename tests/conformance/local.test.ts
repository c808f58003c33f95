import { adapterSuite } from "beachside/adapter/testing";
import { localSetup } from "../support/local.js";

const setup = localSetup();

adapterSuite({ name: "local, under bubblewrap", connect: () => setup });
