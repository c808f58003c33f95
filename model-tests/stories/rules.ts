// What the manual promises of each request, written without looking at a chart.

export interface Rule {
  /** The states in which the provider may be sent it. */
  readonly from: readonly string[];
  /** What callers see while it is open. */
  readonly busy?: string;
  /** The answers that it is meant to end with. */
  readonly to: readonly string[];
  /** Other answers with which its promise may resolve. */
  readonly also?: readonly string[];
  /** A repeat is harmless, so one that is lost without a trace is sent again. */
  readonly repeats?: boolean;
}

export const UNKNOWN = "outcome-unknown";
export const BIRTHS = ["create", "restore"];
/** Any request can end with these. */
export const BROKEN = ["failed", "deleted"];
/** A call waits for these to end, and is judged by what follows. */
export const PASSING = ["creating", "restoring", "suspending", "resuming", "capturing"];

const SUSPENDED = ["paused", "archived"];
const SETTLED = ["running", ...SUSPENDED];
export const SANDBOX_STATES = [...SETTLED, ...PASSING, "deleting", ...BROKEN, UNKNOWN];
export const STORED_STATES = ["creating", "ready", "unavailable", "deleting", ...BROKEN, UNKNOWN];

/** Someone else may have found the new sandbox first. */
const meddledWith = [...SUSPENDED, "suspending", "resuming", "capturing"];

export const SANDBOX_RULES: Record<string, Rule> = {
  create: { from: [], busy: "creating", to: ["running"], also: meddledWith },
  restore: { from: [], busy: "restoring", to: ["running"], also: meddledWith },
  use: { from: ["running"], to: ["running"] },
  renew: { from: ["running"], to: ["running"] },
  suspend: { from: ["running"], busy: "suspending", to: SUSPENDED },
  resume: { from: [...SUSPENDED, "failed"], busy: "resuming", to: ["running"] },
  // The snapshot is what was asked for, whatever becomes of its source.
  capture: {
    from: SETTLED,
    busy: "capturing",
    to: SETTLED,
    also: SANDBOX_STATES.filter((state) => state !== "capturing"),
  },
  destroy: {
    from: [...SETTLED, ...PASSING, "failed", UNKNOWN],
    busy: "deleting",
    to: ["deleted"],
    repeats: true,
  },
};

export const STORED_RULES: Record<string, Rule> = {
  create: { from: [], busy: "creating", to: ["ready"], also: ["unavailable"] },
  use: { from: ["ready"], to: ["ready"] },
  delete: {
    from: ["ready", "unavailable", "failed", UNKNOWN],
    busy: "deleting",
    to: ["deleted"],
    repeats: true,
  },
};
