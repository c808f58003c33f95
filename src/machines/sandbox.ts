import { SANDBOX_STATES } from "../contract/states.js";
import { allowed, backTo, followProvider, inDoubt, request, resource } from "./resource.js";

/** Any request can end with the sandbox broken or gone. */
const underWay = { ...inDoubt, "seen.failed": "failed", "seen.deleted": "deleted" } as const;

const booting = (state: "creating" | "restoring") =>
  ({
    exit: "forget",
    on: {
      ...underWay,
      [`seen.${state}`]: {},
      "seen.running": "running",
      refused: "failed",
      destroy: request(state, "deleting"),
    },
  }) as const;

/**
 * A sandbox's life. Callers send `create`, `restore`, `use`, `renew`, `suspend`, `resume`, `capture`
 * and `destroy`. The driver answers with `refused`, `lost`, or `seen.<state>` for each read.
 */
export const sandboxMachine = resource.createMachine({
  id: "sandbox",
  context: { prior: null },
  initial: "new",
  on: followProvider(SANDBOX_STATES),
  states: {
    new: { on: { create: request("new", "creating"), restore: request("new", "restoring") } },
    creating: booting("creating"),
    restoring: booting("restoring"),
    running: {
      on: {
        use: allowed,
        renew: allowed,
        suspend: request("running", "suspending"),
        capture: request("running", "capturing"),
        destroy: request("running", "deleting"),
      },
    },
    suspending: {
      exit: "forget",
      on: {
        ...underWay,
        "seen.suspending": {},
        "seen.paused": "paused",
        "seen.archived": "archived",
        refused: backTo("running"),
        destroy: request("suspending", "deleting"),
      },
    },
    paused: {
      on: {
        resume: request("paused", "resuming"),
        capture: request("paused", "capturing"),
        destroy: request("paused", "deleting"),
      },
    },
    archived: {
      on: {
        resume: request("archived", "resuming"),
        capture: request("archived", "capturing"),
        destroy: request("archived", "deleting"),
      },
    },
    resuming: {
      exit: "forget",
      on: {
        ...underWay,
        "seen.resuming": {},
        "seen.running": "running",
        refused: backTo("paused", "archived"),
        destroy: request("resuming", "deleting"),
      },
    },
    capturing: {
      exit: "forget",
      on: {
        ...underWay,
        "seen.capturing": {},
        "seen.running": "running",
        "seen.paused": "paused",
        "seen.archived": "archived",
        refused: backTo("running", "paused", "archived"),
        destroy: request("capturing", "deleting"),
      },
    },
    deleting: {
      exit: "forget",
      on: {
        ...underWay,
        "seen.deleting": {},
        refused: backTo(...SANDBOX_STATES.filter((state) => !state.startsWith("delet"))),
      },
    },
    deleted: { type: "final" },
    failed: { on: { destroy: request("failed", "deleting") } },
    "outcome-unknown": { on: { destroy: request("outcome-unknown", "deleting") } },
  },
});
