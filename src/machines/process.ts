import { allowed, backTo, request, resource } from "./resource.js";

/**
 * A process or terminal. Callers send `start`, `control` (write, close, resize or signal),
 * `terminate`, `disconnect` and `reopen`. The driver answers with `refused`, `lost`, or `seen.<state>`.
 */
export const processMachine = resource.createMachine({
  id: "process",
  context: { prior: null },
  initial: "new",
  on: { "seen.exited": ".exited", "seen.failed": ".failed" },
  states: {
    new: { on: { start: { target: "starting", ...allowed }, "seen.running": "running" } },
    starting: { on: { "seen.running": "running", refused: "failed", lost: "outcome-unknown" } },
    running: {
      on: {
        control: allowed,
        terminate: request("running", "terminating"),
        disconnect: "disconnected",
      },
    },
    disconnected: { on: { reopen: "running", terminate: request("disconnected", "terminating") } },
    terminating: {
      exit: "forget",
      on: { control: allowed, refused: backTo("running", "disconnected"), lost: "outcome-unknown" },
    },
    exited: { type: "final" },
    failed: { type: "final" },
    "outcome-unknown": { on: { "seen.running": "running" } },
  },
});
