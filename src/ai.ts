export { sandboxSession, type SandboxSessionOptions } from "./integrations/ai/session.js";
