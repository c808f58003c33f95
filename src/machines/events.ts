// Kept apart from the charts, so that the public declarations never import XState's, which fail
// strict checks.
import type { ProcessState, SandboxState, StoredState } from "../contract/states.js";

export type SandboxRequest =
  | "create"
  | "restore"
  | "use"
  | "renew"
  | "suspend"
  | "resume"
  | "repair"
  | "capture"
  | "destroy";
export type StoredRequest = "create" | "use" | "delete";
export type ProcessRequest = "start" | "control" | "terminate" | "disconnect" | "reopen";
export type Request = SandboxRequest | StoredRequest | ProcessRequest;

/** How the operation behind a request is going. */
export type Answer = "accepted" | "refused" | "lost" | "timeout";

/** `seen.<state>` is what one read or reply showed. */
export type ResourceEvent = Request | Answer | `seen.${SandboxState | StoredState | ProcessState}`;

export type OperationEvent =
  // From its callers and its resource's queue.
  | "queue"
  | "turn"
  | "checked"
  | "withdraw"
  | "prepare"
  | "recover"
  | "recover.unsent"
  | "continue"
  | "wait"
  | "leave"
  | "abandon"
  // From its own steps.
  | "submit"
  | "retry"
  | "timeout"
  // What a reply or a read showed. A suffix says what the stage allows or demands.
  | "pending"
  | "advanced"
  | "succeeded"
  | "failed"
  | "lost"
  | "refused"
  | "refused.insisted"
  | "refused.barrable"
  | "absent"
  | "absent.repeatable"
  | "absent.barrable"
  | "barred";

export type FanOutEvent =
  // From callers.
  | "begin"
  | "acquire"
  | "close"
  | "stop"
  // What came of a step.
  | "done"
  | "error"
  | "short"
  | "filled"
  | "stall"
  | "exhausted"
  | "found"
  | "taken"
  | "retry";
