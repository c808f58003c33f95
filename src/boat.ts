export { boat, boatAdapter } from "./adapters/boat/adapter.js";
export type { BoatOptions } from "./adapters/boat/settings.js";
