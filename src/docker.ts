export { docker, dockerAdapter } from "./adapters/docker/adapter.js";
export type { DockerOptions, PullProgress } from "./adapters/docker/settings.js";
