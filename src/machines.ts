export type { ActorKind } from "./contract/states.js";
export { diagramOf, type DiagramOptions } from "./diagram/index.js";
export { machines } from "./machines/index.js";
export { type Path, type PathOptions, pathsOf, type PathStep } from "./machines/paths.js";
