import type { AnyStateMachine } from "xstate";
import { STORED_STATES, type StoredKind } from "../contract/states.js";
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

/** The life of something kept apart from compute. `use` is a restore, a mount or a boot. */
function storedMachine(id: StoredKind): AnyStateMachine {
  return resource.createMachine({
    id,
    context: { prior: null },
    initial: "new",
    on: followProvider(STORED_STATES),
    states: {
      new: { on: { create: request("new", "creating.sending") } },
      creating: {
        ...underWay,
        on: { ...mishaps, "seen.creating": {}, "seen.ready": "ready", refused: "failed" },
      },
      ready: { on: { use: allowed, delete: request("ready", "deleting.sending") } },
      unavailable: { on: { delete: request("unavailable", "deleting.sending") } },
      deleting: {
        ...underWay,
        tags: [],
        on: {
          ...mishaps,
          "seen.deleting": {},
          refused: backTo("ready", "unavailable", "failed", "outcome-unknown"),
        },
      },
      deleted: { type: "final", tags: "over" },
      failed: { on: { delete: request("failed", "deleting.sending") } },
      "outcome-unknown": {
        ...inDoubt,
        on: { delete: request("outcome-unknown", "deleting.sending") },
      },
    },
  });
}

export const snapshotMachine = storedMachine("snapshot");
export const volumeMachine = storedMachine("volume");
export const imageMachine = storedMachine("image");
