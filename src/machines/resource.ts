// What the charts of sandboxes, snapshots, volumes and processes have in common.
import { assign, setup } from "xstate";
import type { ResourceEvent } from "./events.js";

export interface ResourceContext {
  /** The state from which our pending request started, or null if there is no such request. */
  readonly prior: string | null;
}

/** A chart only decides. It has no `invoke`, `after` or other effect: its actor carries those out. */
export const resource = setup({
  types: {
    context: {} as ResourceContext,
    events: {} as { type: ResourceEvent },
  },
  actions: {
    // Does nothing. XState treats a transition with neither a target nor an action as forbidden.
    allow: () => undefined,
    remember: assign((_, { state }: { state: string }) => ({ prior: state })),
    forget: assign({ prior: null }),
  },
  guards: {
    ours: ({ context }) => context.prior !== null,
    cameFrom: ({ context }, { state }: { state: string }) => context.prior === state,
  },
});

interface Move {
  readonly target: string;
  readonly actions: readonly [{ type: "remember"; params: { state: string } }];
}

interface Return {
  readonly guard: { type: "cameFrom"; params: { state: string } };
  readonly target: string;
}

/** A request that moves the resource, and that a refusal will undo. */
export function request(from: string, target: string): Move {
  return { target, actions: [{ type: "remember", params: { state: from } }] };
}

/** A call that is legal here and leaves the state as it is. */
export const allowed = { actions: "allow" } as const;

/** Transitions back to whichever of these states the request started from. */
export function backTo(...states: readonly string[]): Return[] {
  return states.map((state) => ({ guard: { type: "cameFrom", params: { state } }, target: state }));
}

/**
 * Transitions to whatever state a read shows, since a resource can be changed from outside at any
 * time.
 */
export function followProvider(states: readonly string[]): Record<string, string> {
  return Object.fromEntries(states.map((state) => [`seen.${state}`, `.${state}`]));
}

/**
 * The substates of a state that ends by itself, such as `suspending`. Our own request enters at
 * `sending`. If only a read showed the state, it enters at `observed`.
 */
export const underWay = {
  initial: "observed",
  tags: "passing",
  exit: "forget",
  states: { observed: {}, sending: { on: { accepted: "waiting" } }, waiting: {} },
} as const;

/** Any request can end with the resource broken or gone, or with us not knowing. */
export const mishaps = {
  "seen.failed": "failed",
  "seen.deleted": "deleted",
  "seen.*": { guard: "ours", target: "outcome-unknown" },
  lost: "outcome-unknown.reconciling",
  timeout: "outcome-unknown.givenUp",
} as const;

/**
 * The substates of `outcome-unknown`. `unexplained`: a read showed a state that we did not expect.
 * `reconciling`: our request got no reply.
 */
export const inDoubt = {
  initial: "unexplained",
  states: {
    unexplained: { on: { timeout: "givenUp" } },
    reconciling: { on: { timeout: "givenUp" } },
    givenUp: {},
  },
} as const;
