export { adapterSuite } from "./testing/adapter-suite.js";
export { modelSuite } from "./testing/model-suite.js";
export type { SuiteOptions } from "./testing/rig.js";
