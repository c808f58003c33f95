import { allowed, backTo, request, resource } from "./resource.js";

/** A process or terminal. `control` is a write, a close of its input, a resize or a signal. */
export const processMachine = resource.createMachine({
  id: "process",
  context: { prior: null },
  initial: "new",
  on: { "seen.exited": ".exited", "seen.failed": ".failed" },
  states: {
    new: { on: { start: "starting", "seen.running": "running" } },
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
    exited: { type: "final", tags: "over" },
    failed: { type: "final", tags: "over" },
    "outcome-unknown": { on: { "seen.running": "running" } },
  },
});
