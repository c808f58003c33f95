import type { Call } from "./call.js";

/**
 * `open`: set-up has finished. `free`: nobody has begun it. `mine` or `taken`: this caller or
 * another is running it. `abandoned`: it failed, or its owner died.
 */
export type GateState = "open" | "free" | "mine" | "taken" | "abandoned";

/** One caller's request to the set-up lock. */
export interface GateRequest {
  /**
   * `wait` and `take` block for a while if another caller holds the lock. `beat` is the owner's
   * heartbeat.
   */
  readonly step: "wait" | "take" | "beat" | "open" | "abandon";
  /** Hex digits that name the caller. */
  readonly owner: string;
  /** If this owner gives up or dies, the gate is `free` again rather than `abandoned`. */
  readonly isRetryable: boolean;
}

/** The lock that lets one caller, of any process, set a sandbox up. Every step is safe to repeat. */
export type GatePort = (request: GateRequest, call: Call) => Promise<GateState>;
