// The calls that make and remove sandboxes on their caller's behalf.
import { setup } from "xstate";
import type { FanOutEvent } from "./events.js";

const fanOut = setup({
  types: { events: {} as { type: FanOutEvent } },
  // Does nothing. XState treats a transition with neither a target nor an action as forbidden.
  actions: { allow: () => undefined },
});

const allowed = { actions: "allow" } as const;
const over = { type: "final", tags: "over" } as const;

/** Work for the driver to carry out. It sends `done`, `error`, or what the work found. */
const step = <const On>(on: On) => ({ tags: "passing", on }) as const;

/** `short`: fewer sandboxes wait than are wanted. Only `filling` starts any. */
export const poolMachine = fanOut.createMachine({
  id: "pool",
  initial: "new",
  states: {
    new: { on: { begin: "filling" } },
    filling: step({ acquire: allowed, filled: "full", stall: "stalled", close: "closing" }),
    full: { on: { acquire: allowed, short: "filling", close: "closing" } },
    // A sandbox could not be made. It tries again for the next caller, or at the next check.
    stalled: { on: { acquire: allowed, short: "filling", filled: "full", close: "closing" } },
    closing: step({ done: "closed", error: "failed" }),
    closed: over,
    failed: over,
  },
});

/** `stop`: the consumer has left its loop. Both `cleaning` and `undoing` destroy what still lives. */
export const mapMachine = fanOut.createMachine({
  id: "map",
  initial: "new",
  states: {
    new: { on: { begin: "running" } },
    running: step({ exhausted: "draining", stop: "cleaning", error: "undoing" }),
    draining: step({ done: "cleaning", stop: "cleaning", error: "undoing" }),
    cleaning: step({ done: "succeeded", error: "failed" }),
    succeeded: over,
    undoing: step({ done: "failed", error: "failed" }),
    failed: over,
  },
});

/** `cleaning` removes the snapshot. `undoing` also removes the copies, so it makes all or none. */
export const forkMachine = fanOut.createMachine({
  id: "fork",
  initial: "new",
  states: {
    new: { on: { begin: "capturing" } },
    capturing: step({ done: "restoring", error: "undoing" }),
    restoring: step({ done: "cleaning", error: "undoing" }),
    cleaning: step({ done: "succeeded", error: "undoing" }),
    succeeded: over,
    undoing: step({ done: "failed", error: "failed" }),
    failed: over,
  },
});

/** `snapshots.getOrCreate`. Racing callers join one sandbox, and the first to claim it builds. */
export const keyedSnapshotMachine = fanOut.createMachine({
  id: "keyed-snapshot",
  initial: "new",
  states: {
    new: { on: { begin: "finding" } },
    finding: step({ found: "succeeded", done: "starting", error: "failed" }),
    starting: step({ done: "claiming", retry: "finding", error: "failed" }),
    claiming: step({ done: "building", taken: "waiting", error: "failed" }),
    waiting: step({ done: "finding", error: "failed" }),
    building: step({ done: "capturing", found: "cleaning", error: "undoing" }),
    capturing: step({ done: "cleaning", error: "undoing" }),
    cleaning: step({ done: "succeeded" }),
    succeeded: over,
    undoing: step({ done: "failed" }),
    failed: over,
  },
});
