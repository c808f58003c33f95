export { adapterSuite } from "./testing/adapter-suite.js";
export type { SuiteOptions } from "./testing/rig.js";
