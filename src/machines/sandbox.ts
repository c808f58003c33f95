import { SANDBOX_STATES } from "../contract/states.js";
import {
  allowed,
  backTo,
  followProvider,
  inDoubt,
  mishaps,
  request,
  resource,
  underWay,
} from "./resource.js";

const booting = (state: "creating" | "restoring") =>
  ({
    ...underWay,
    on: {
      ...mishaps,
      [`seen.${state}`]: {},
      "seen.running": "running",
      refused: "failed",
      destroy: request(state, "deleting.sending"),
    },
  }) as const;

const suspended = (state: "paused" | "archived") =>
  ({
    on: {
      resume: request(state, "resuming.sending"),
      capture: request(state, "capturing.sending"),
      destroy: request(state, "deleting.sending"),
    },
  }) as const;

/** A sandbox's life. `use` is any command or file call, and `repair` resumes one that has failed. */
export const sandboxMachine = resource.createMachine({
  id: "sandbox",
  context: { prior: null },
  initial: "new",
  on: followProvider(SANDBOX_STATES),
  states: {
    new: {
      on: {
        create: request("new", "creating.sending"),
        restore: request("new", "restoring.sending"),
      },
    },
    creating: booting("creating"),
    restoring: booting("restoring"),
    running: {
      on: {
        use: allowed,
        renew: allowed,
        suspend: request("running", "suspending.sending"),
        capture: request("running", "capturing.sending"),
        destroy: request("running", "deleting.sending"),
      },
    },
    suspending: {
      ...underWay,
      on: {
        ...mishaps,
        "seen.suspending": {},
        "seen.paused": "paused",
        "seen.archived": "archived",
        refused: backTo("running"),
        destroy: request("suspending", "deleting.sending"),
      },
    },
    paused: suspended("paused"),
    archived: suspended("archived"),
    resuming: {
      ...underWay,
      on: {
        ...mishaps,
        "seen.resuming": {},
        "seen.running": "running",
        refused: backTo("paused", "archived", "failed"),
        destroy: request("resuming", "deleting.sending"),
      },
    },
    capturing: {
      ...underWay,
      on: {
        ...mishaps,
        "seen.capturing": {},
        "seen.running": "running",
        "seen.paused": "paused",
        "seen.archived": "archived",
        refused: backTo("running", "paused", "archived"),
        destroy: request("capturing", "deleting.sending"),
      },
    },
    deleting: {
      ...underWay,
      tags: [],
      states: {
        ...underWay.states,
        sending: { on: { accepted: "waiting", "seen.deleted": "#sandbox.deleted.presumed" } },
      },
      on: {
        ...mishaps,
        "seen.deleting": {},
        "seen.deleted": "deleted.confirmed",
        refused: backTo(...SANDBOX_STATES.filter((state) => !state.startsWith("delet"))),
      },
    },
    deleted: {
      initial: "presumed",
      tags: "over",
      states: {
        // "Not found" alone is weak evidence: a proxy or a failed access check says it too.
        presumed: { on: { destroy: allowed } },
        confirmed: { on: { "seen.*": {} } },
      },
    },
    failed: {
      on: {
        repair: request("failed", "resuming.sending"),
        destroy: request("failed", "deleting.sending"),
      },
    },
    "outcome-unknown": {
      ...inDoubt,
      on: { destroy: request("outcome-unknown", "deleting.sending") },
    },
  },
});
