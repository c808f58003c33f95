export { local, localAdapter } from "./adapters/local/adapter.js";
export type { LocalOptions } from "./adapters/local/settings.js";
