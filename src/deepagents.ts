export { sandboxBackend, type SandboxBackendOptions } from "./integrations/deepagents/backend.js";
