export { daytona, daytonaAdapter } from "./adapters/daytona/adapter.js";
export type { DaytonaOptions } from "./adapters/daytona/settings.js";
