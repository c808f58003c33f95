import type { Call } from "./call.js";

/** `open`: set up. `free`: nobody has begun. `abandoned`: its set-up failed, or its owner died. */
export type GateState = "open" | "free" | "mine" | "taken" | "abandoned";

/** One caller's step at the gate. */
export interface GateRequest {
  /** `wait` and `take` hold for a while as long as another has it. `beat` shows that its owner lives. */
  readonly step: "wait" | "take" | "beat" | "open" | "abandon";
  /** Hex digits that name the caller. */
  readonly owner: string;
  /** If this owner gives up or dies, the gate is `free` again rather than `abandoned`. */
  readonly isRetryable: boolean;
}

/** The lock that lets one caller, of any process, set a sandbox up. Every step is safe to repeat. */
export type GatePort = (request: GateRequest, call: Call) => Promise<GateState>;
