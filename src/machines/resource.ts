// What the charts of sandboxes, snapshots, volumes and processes have in common.
import { assign, emit, setup } from "xstate";

export interface ResourceContext {
  /** The state that a request of ours left, until that request ends. Null otherwise. */
  readonly prior: string | null;
}

/**
 * Charts only decide. A request that is legal emits `perform`, and the driver calls the adapter.
 * There is no `invoke` or `after`: restoring a saved actor would run them again.
 */
export const resource = setup({
  types: {
    context: {} as ResourceContext,
    events: {} as { type: string },
    emitted: {} as { type: "perform" },
  },
  actions: {
    perform: emit({ type: "perform" }),
    remember: assign((_, { state }: { state: string }) => ({ prior: state })),
    forget: assign({ prior: null }),
  },
  guards: {
    ours: ({ context }) => context.prior !== null,
    cameFrom: ({ context }, { state }: { state: string }) => context.prior === state,
  },
});

interface Request {
  readonly target: string;
  readonly actions: readonly [{ type: "remember"; params: { state: string } }, "perform"];
}

interface Return {
  readonly guard: { type: "cameFrom"; params: { state: string } };
  readonly target: string;
}

/** A request that moves the resource, and that a refusal will undo. */
export function request(from: string, target: string): Request {
  return { target, actions: [{ type: "remember", params: { state: from } }, "perform"] };
}

/** A call that is legal here and leaves the state as it is. */
export const allowed = { actions: "perform" } as const;

/** Back to whichever of these states the request left. */
export function backTo(...states: readonly string[]): Return[] {
  return states.map((state) => ({ guard: { type: "cameFrom", params: { state } }, target: state }));
}

/** While a request of ours is open, silence or an answer it cannot explain leaves us not knowing. */
export const inDoubt = {
  lost: "outcome-unknown",
  "seen.*": { guard: "ours", target: "outcome-unknown" },
} as const;

/** The provider has the last word: a resource can be changed from outside at any time. */
export function followProvider(states: readonly string[]): Record<string, string> {
  return Object.fromEntries(states.map((state) => [`seen.${state}`, `.${state}`]));
}
