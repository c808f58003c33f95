import type { AnyStateMachine } from "xstate";
import { STORED_STATES, type StoredKind } from "../contract/states.js";
import { allowed, backTo, followProvider, inDoubt, request, resource } from "./resource.js";

const underWay = { ...inDoubt, "seen.failed": "failed", "seen.deleted": "deleted" } as const;

/**
 * The life of something kept apart from compute. Callers send `create`, `use` (restore, mount or
 * boot) and `delete`. The driver answers with `refused`, `lost`, or `seen.<state>` for each read.
 */
function storedMachine(id: StoredKind): AnyStateMachine {
  return resource.createMachine({
    id,
    context: { prior: null },
    initial: "new",
    on: followProvider(STORED_STATES),
    states: {
      new: { on: { create: request("new", "creating") } },
      creating: {
        exit: "forget",
        on: { ...underWay, "seen.creating": {}, "seen.ready": "ready", refused: "failed" },
      },
      ready: { on: { use: allowed, delete: request("ready", "deleting") } },
      unavailable: { on: { delete: request("unavailable", "deleting") } },
      deleting: {
        exit: "forget",
        on: {
          ...underWay,
          "seen.deleting": {},
          refused: backTo("ready", "unavailable", "failed", "outcome-unknown"),
        },
      },
      deleted: { type: "final" },
      failed: { on: { delete: request("failed", "deleting") } },
      "outcome-unknown": { on: { delete: request("outcome-unknown", "deleting") } },
    },
  });
}

export const snapshotMachine = storedMachine("snapshot");
export const volumeMachine = storedMachine("volume");
export const imageMachine = storedMachine("image");
