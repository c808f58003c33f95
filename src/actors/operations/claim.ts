import { BeachsideError } from "../../contract/errors.js";
import type { ClaimStatus, Identity } from "../../contract/guest.js";
import type { Evidence, Stage, Token } from "../plan.js";
import type { SandboxActor } from "../sandbox.js";
import { onClaim } from "./launch.js";

const HOLD_SECONDS = 20;

function judge(status: ClaimStatus | null): Evidence {
  if (!status) return "absent";
  if (status.state === "failed") return { failed: status.error };
  if (status.state === "done") return "done";
  if (status.state === "running") return "pending";
  const [effect, problem] =
    status.state === "barred"
      ? (["none", "never reached the sandbox, and can no longer take effect"] as const)
      : (["unknown", "was killed in the sandbox before it left a result"] as const);
  return { failed: new BeachsideError("UNAVAILABLE", `The call ${problem}.`, { effect }) };
}

/**
 * Everything but `name` and `send`, for a stage whose result is in its claim: a file change or a
 * process control.
 */
export function recordedByClaim(
  sandbox: SandboxActor,
  identity: Identity,
  token: Token,
): Omit<Stage, "name" | "send"> {
  const observe = (signal: AbortSignal, _accepted = false, holds = false): Promise<Evidence> => {
    const hold = holds ? HOLD_SECONDS : 0;
    return sandbox
      .readGuest(
        ({ claims }, call, attempt) => claims.observe(identity, attempt === 0 ? hold : 0, call),
        { signal, extraSeconds: hold },
      )
      .then(judge);
  };
  return { held: true, observe, ...onClaim(sandbox, identity, token, observe) };
}
