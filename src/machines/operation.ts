import { assign, setup } from "xstate";
import type { OperationEvent } from "./events.js";

interface OperationContext {
  /** It may send the stages that it reaches. A recovered operation may not, until `continue`. */
  readonly sends: boolean;
  /** It may send the present stage again. Only while a caller wants it, and its time is not up. */
  readonly repeats: boolean;
  /** An earlier stage may have taken effect, so the operation can no longer be called off. */
  readonly partway: boolean;
}

const nextStage = { target: "prepared.saving", actions: "advance" } as const;
/** What any reply or read can end a stage with. */
const ending = {
  advanced: [
    { guard: "sends", ...nextStage },
    { target: "prepared.watching", actions: "advance" },
  ],
  succeeded: "succeeded",
  failed: "failed",
} as const;

const begin = { target: "#prepared.saving", actions: "permit" } as const;
const callOff = { guard: "isUntouched", target: "#failed" } as const;
const giveUp = { target: "#outcome-unknown.givenUp", actions: "stopRepeating" } as const;

/**
 * One mutation. Each innermost state is a step for the driver to carry out, and the step's result
 * is the next event. Only `sending` and `resending` send a request. `sending` is entered again only
 * after a refusal or for a new stage, and `resending` only where the receiver rejects duplicates.
 */
export const operationMachine = setup({
  types: { context: {} as OperationContext, events: {} as { type: OperationEvent } },
  actions: {
    permit: assign({ sends: true, repeats: true }),
    advance: assign({ partway: true, repeats: ({ context }) => context.sends }),
    inherit: assign({ partway: true }),
    stopRepeating: assign({ repeats: false }),
  },
  guards: {
    sends: ({ context }) => context.sends,
    repeats: ({ context }) => context.repeats,
    isUntouched: ({ context }) => !context.partway,
  },
}).createMachine({
  id: "operation",
  context: { sends: false, repeats: false, partway: false },
  initial: "new",
  states: {
    new: {
      initial: "made",
      states: {
        made: {
          on: {
            queue: "queued",
            prepare: begin,
            recover: { target: "#outcome-unknown.idle", actions: "inherit" },
            "recover.unsent": { target: "#prepared.idle", actions: "inherit" },
          },
        },
        queued: { on: { turn: "checking", abandon: "withdrawn" } },
        checking: { on: { checked: "ready", withdraw: "withdrawn", abandon: "withdrawn" } },
        // Stays here until the caller starts to wait, so that an abort cannot be missed in between.
        ready: { on: { prepare: begin, abandon: "withdrawn" } },
        withdrawn: { tags: "over" },
      },
    },
    prepared: {
      id: "prepared",
      initial: "saving",
      on: { ...ending, continue: { actions: "permit" } },
      states: {
        saving: { on: { submit: "#sending", abandon: callOff } },
        backingOff: { on: { retry: "saving", abandon: callOff } },
        // A recovered operation watches for its next stage to be sent from elsewhere.
        watching: {
          on: {
            "absent.*": { guard: "sends", target: "saving" },
            pending: "#accepted",
            leave: "idle",
            timeout: "idle",
          },
        },
        idle: { on: { wait: "watching" } },
      },
    },
    sending: {
      id: "sending",
      on: {
        ...ending,
        advanced: nextStage,
        pending: "accepted",
        refused: [{ guard: "repeats", target: "prepared.backingOff" }, { target: "failed" }],
        "refused.insisted": "prepared.backingOff",
        lost: "outcome-unknown",
        continue: { actions: "permit" },
        abandon: { guard: "isUntouched", actions: "stopRepeating" },
      },
    },
    accepted: {
      id: "accepted",
      initial: "polling",
      on: { ...ending, continue: { actions: "permit" } },
      states: {
        polling: { on: { leave: "idle", timeout: giveUp } },
        idle: { on: { wait: "polling" } },
      },
    },
    "outcome-unknown": {
      id: "outcome-unknown",
      initial: "reconciling",
      on: {
        ...ending,
        pending: "accepted",
        continue: { actions: "permit" },
        abandon: { guard: "isUntouched", actions: "stopRepeating" },
      },
      states: {
        reconciling: {
          on: {
            "absent.repeatable": { guard: "repeats", target: "resending" },
            "absent.barrable": "barring",
            leave: "idle",
            timeout: giveUp,
          },
        },
        // A refused repeat proves nothing about the first request.
        resending: {
          on: { lost: "reconciling", refused: "reconciling", "refused.barrable": "barring" },
        },
        barring: { on: { barred: "#failed", lost: "reconciling" } },
        idle: { on: { wait: "reconciling" } },
        givenUp: { on: { wait: "reconciling" } },
      },
    },
    succeeded: { type: "final", tags: "over" },
    failed: { id: "failed", type: "final", tags: "over" },
  },
});
