export { boxd, boxdAdapter, type BoxdOptions } from "./adapters/boxd/adapter.js";
export type { BoxdConfig, BoxdCredentials } from "./adapters/boxd/settings.js";
