export type { ActorKind } from "./contract/states.js";
export { diagramOf, type DiagramOptions } from "./diagram/index.js";
export { machines } from "./machines/index.js";
export { type Path, type PathOptions, pathsOf, type PathStep } from "./machines/paths.js";
export {
  type ModelAssertion,
  type ModelTest,
  type ModelTestOptions,
  modelTests,
  type ModelWorld,
} from "./testing/application.js";
export type { ModelSimulator } from "./testing/model/moves.js";
