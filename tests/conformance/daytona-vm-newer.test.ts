import { conformance } from "../daytona/support.js";

await conformance("VM", "newer");
