import { conformance } from "../daytona/support.js";

await conformance("container", "older");
