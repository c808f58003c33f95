export {
  type Inspector,
  type InspectorOptions,
  openHistory,
  startInspector,
} from "./inspector/index.js";
