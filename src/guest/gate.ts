import * as z from "zod";
import type { GatePort } from "../contract/gate.js";
import { parseReply, refused } from "../contract/results.js";
import { embedded } from "./embedded.generated.js";
import { CLAIMS } from "./once.js";
import { compact, invoke } from "./quote.js";
import { BRIEF_SECONDS, holdWithin, runScript } from "./script.js";
import type { GuestTransport } from "./transport.js";

const GATE = compact(embedded["gate.sh"]);
const HOLD_SECONDS = 10;
const states = z.enum(["open", "free", "mine", "taken", "abandoned"]);

export function createGate(transport: GuestTransport): GatePort {
  return async ({ step, owner, isRetryable }, call) => {
    const waits = step === "wait" || step === "take";
    const hold = waits ? holdWithin(transport, Math.min(HOLD_SECONDS, call.requestSeconds)) : 0;
    const body =
      CLAIMS + GATE + invoke("bs_pass", step, isRetryable ? `retry-${owner}` : owner, hold);
    const { words } = await runScript(transport, body, hold + BRIEF_SECONDS, call);
    const state = parseReply(states, words[0], "a look at the sandbox's set-up");
    if (step === "take" && state === "free")
      throw refused("CAPACITY", "The sandbox cannot record its set-up. Is its disk full?");
    return state;
  };
}
