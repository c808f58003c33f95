export { e2b, e2bAdapter } from "./adapters/e2b/adapter.js";
export type { E2bOptions } from "./adapters/e2b/settings.js";
