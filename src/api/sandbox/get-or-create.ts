import { backoffMs } from "../../actors/backoff.js";
import { UnansweredError } from "../../actors/caller.js";
import { hasCode, restate } from "../../actors/failures.js";
import { type CreateOrder, submitCreate } from "../../actors/operations/submit-create.js";
import { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError, type Effect } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import { parse } from "../../contract/parse.js";
import type { Context } from "../context.js";
import type { WaitOptions } from "../options.js";
import * as schema from "../schemas.js";
import { orderCreate, sharedKey } from "./create.js";
import { Sandbox, type SandboxHandle } from "./handle.js";
import { beginResume } from "./lifecycle.js";
import { passGate } from "./on-create.js";

/** How often `getOrCreate` tries while other callers change the sandbox under it: about 15 s. */
const ROUNDS = 20;

/** The options of `client.sandboxes.getOrCreate()`. */
export interface GetOrCreateOptions extends WaitOptions {
  /**
   * Sets a new sandbox up. It runs for one caller, and the others wait. If it throws in the call that
   * made the sandbox, or that process dies, the sandbox is destroyed and the next caller makes another.
   */
  onCreate?: ((fresh: SandboxHandle) => unknown) | undefined;
}

const getOrCreateOptions = schema.waitOptions.extend({
  onCreate: schema.callback<(fresh: SandboxHandle) => unknown>().optional(),
});

/** Whether another caller's change explains the error, so that starting over may work. */
function wasOvertaken({ state }: SandboxActor, error: BeachsideError): boolean {
  if (state === "deleting" || state === "deleted") return true;
  if (error.code !== "UNAVAILABLE") return hasCode(error, "CONFLICT", "NOT_FOUND");
  return error.effect === "none" && state !== "failed" && !(error instanceof UnansweredError);
}

/** The running sandbox of a key, and whether this call made it. */
async function reach(
  context: Context,
  order: CreateOrder,
  wait: WaitOptions,
): Promise<{ sandbox: SandboxActor; isMaker: boolean }> {
  const { runtime } = context;
  const { signal } = wait;
  // Once one of its steps has changed something, a later refusal no longer proves no effect.
  let hasActed = false;
  for (let round = 1; ; round += 1) {
    let sandbox: SandboxActor | undefined;
    try {
      await runtime.caller.sleep(backoffMs(round - 1), signal);
      const creation = await submitCreate(runtime, order, signal);
      const joins = "sandbox" in creation.plan.token;
      if (joins) sandbox = SandboxActor.for(runtime, String(creation.plan.token.sandbox));
      ({ sandbox } = await creation.wait(wait));
      hasActed ||= !joins;
      await sandbox.queue.drain(signal);
      if (!sandbox.allows("use")) await sandbox.settle(signal);
      if (sandbox.allows("resume")) {
        await (await beginResume(context, sandbox, wait)).completed();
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

export async function getOrCreate(
  context: Context,
  givenKey: unknown,
  input: unknown,
  options: unknown,
): Promise<SandboxHandle> {
  const { onCreate, ...wait } = context.options(getOrCreateOptions, options);
  const { signal } = wait;
  const key = sharedKey(parse(schema.key, givenKey, "key"));
  const { request, ...order } = await orderCreate(context, { input, key, signal });
  const labels = { ...request.labels, ...(onCreate && { [Label.gated]: "1" }) };
  const anyInput = { ...order, request: { ...request, labels }, fingerprint: undefined };
  for (;;) {
    const found = await reach(context, anyInput, wait);
    const box = new Sandbox(context, found.sandbox, false);
    const setUp = onCreate && ((): unknown => onCreate(box));
    if (await passGate(context, { ...found, setUp, signal })) return box;
  }
}
