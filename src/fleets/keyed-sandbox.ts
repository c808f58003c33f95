import { backoffMs } from "../actors/backoff.js";
import { hasCode, restate, UnansweredError } from "../actors/failures.js";
import type { WaitOptions } from "../actors/operation.js";
import { type CreateOrder, submitCreate } from "../actors/operations/submit-create.js";
import { submitResume } from "../actors/operations/transition.js";
import type { Runtime } from "../actors/runtime.js";
import { SandboxActor } from "../actors/sandbox.js";
import { BeachsideError, type Effect } from "../contract/errors.js";

/** How often `getOrCreate` tries while other callers change the sandbox under it: about 15 s. */
const ROUNDS = 20;

/** Whether another caller's change explains the error, so that starting over may work. */
function wasOvertaken({ state }: SandboxActor, error: BeachsideError): boolean {
  if (state === "deleting" || state === "deleted") return true;
  if (error.code !== "UNAVAILABLE") return hasCode(error, "CONFLICT", "NOT_FOUND");
  return error.effect === "none" && state !== "failed" && !(error instanceof UnansweredError);
}

/** The running sandbox of a key, and whether this call made it. */
export async function keyedSandbox(
  runtime: Runtime,
  order: CreateOrder,
  wait: WaitOptions,
): Promise<{ sandbox: SandboxActor; isMaker: boolean }> {
  const { signal } = wait;
  // Once one of its steps has changed something, a later refusal no longer proves no effect.
  let hasActed = false;
  for (let round = 1; ; round += 1) {
    let sandbox: SandboxActor | undefined;
    try {
      await runtime.caller.sleep(backoffMs(round - 1), signal);
      const creation = await submitCreate(runtime, order);
      const joins = "sandbox" in creation.plan.token;
      if (joins) sandbox = SandboxActor.for(runtime, String(creation.plan.token.sandbox));
      ({ sandbox } = await creation.wait(wait));
      hasActed ||= !joins;
      await sandbox.queue.drain(signal);
      if (!sandbox.allows("use")) await sandbox.settle(signal);
      if (sandbox.allows("resume")) {
        await (await submitResume(sandbox, { signal })).wait(wait);
        hasActed = true;
      }
      sandbox.recordFor("use");
      sandbox.lease.touch();
      return { sandbox, isMaker: !joins };
    } catch (error) {
      if (!(error instanceof BeachsideError)) throw error;
      const effect: Effect = hasActed && error.effect === "none" ? "partial" : error.effect;
      if (!sandbox) throw restate(error, { effect });
      if (!wasOvertaken(sandbox, error) || round === ROUNDS)
        throw restate(error, { effect, outcome: { sandbox: sandbox.reference } });
      hasActed ||= effect !== "none";
    }
  }
}
