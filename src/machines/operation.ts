import { emit, setup } from "xstate";

/** What a reply or a read can show. `advanced` ends one stage of several. */
const evidence = { advanced: "prepared", succeeded: "succeeded", failed: "failed" } as const;

/**
 * One mutation. Only `prepared` accepts `submit`, and the only ways back there are a refusal that
 * proves nothing happened and the end of a stage. That is why nothing is sent twice.
 */
export const operationMachine = setup({
  types: { events: {} as { type: string }, emitted: {} as { type: "perform" } },
  actions: { perform: emit({ type: "perform" }) },
}).createMachine({
  id: "operation",
  initial: "new",
  states: {
    new: { on: { prepare: "prepared", recover: "outcome-unknown" } },
    prepared: {
      on: {
        submit: { target: "sending", actions: "perform" },
        // A recovered operation sends nothing, and watches for its next stage to be sent elsewhere.
        poll: { actions: "perform" },
        pending: "accepted",
        succeeded: "succeeded",
        failed: "failed",
      },
    },
    sending: {
      on: { ...evidence, pending: "accepted", refused: "prepared", lost: "outcome-unknown" },
    },
    accepted: { on: { ...evidence, poll: { actions: "perform" }, lost: "outcome-unknown" } },
    "outcome-unknown": { on: { ...evidence, poll: { actions: "perform" }, pending: "accepted" } },
    succeeded: { type: "final" },
    failed: { type: "final" },
  },
});
