export { boxd, boxdAdapter, type BoxdOptions } from "./adapters/boxd/adapter.js";
