import * as z from "zod";
import type { RenewResult } from "../../contract/reports.js";
import { restate } from "../failures.js";
import { Operation } from "../operation.js";
import type { Evidence, Plan, Submission, Token } from "../plan.js";
import { CallQueue } from "../queue.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { readToken } from "./token.js";

/** Renewals have a line of their own, so that they never hold up a command. */
const queues = new WeakMap<SandboxActor, CallQueue>();

export function planRenew(
  runtime: Runtime,
  sandbox: SandboxActor,
  submission: string,
  token: Token,
): Plan<RenewResult> {
  const { seconds, before } = readToken(token, { seconds: z.number(), before: z.string() });
  let expiresAt: string | null = null;
  const send = async (): Promise<Evidence> => {
    const record = sandbox.recordFor("renew");
    const reply = await runtime.caller.mutate(
      (call) => runtime.session.sandboxes.renew?.(record, seconds, call),
      {},
    );
    if (!reply) return "pending";
    expiresAt = sandbox.sight(reply).record?.expiresAt ?? null;
    return "done";
  };
  const observe = async (signal: AbortSignal, accepted: boolean): Promise<Evidence> => {
    const sighting = await sandbox.poll(signal);
    sandbox.report(sighting);
    if (!sighting.record)
      return { failed: restate(sandbox.refuse("renew"), { effect: "unknown" }) };
    expiresAt = sighting.record.expiresAt ?? null;
    return accepted || (expiresAt ?? "") !== before ? "done" : "absent";
  };
  return {
    kind: "renew",
    submission,
    token,
    stages: [{ name: "renew", send, observe }],
    resourceId: () => sandbox.id,
    result: () => ({ expiresAt }),
  };
}

export function submitRenew(
  runtime: Runtime,
  sandbox: SandboxActor,
  seconds: number,
  { submission, ...as }: Submission,
  signal: AbortSignal | undefined,
): Promise<Operation<RenewResult>> {
  runtime.require(
    runtime.declares.expiry && runtime.session.sandboxes.renew !== undefined,
    "renewing",
  );
  const queue = queues.get(sandbox) ?? new CallQueue(runtime.caller);
  queues.set(sandbox, queue);
  return queue.join({ ...as, key: String(seconds) }, signal, async (preparing) => {
    await sandbox.queue.drain(preparing);
    const record = await sandbox.ensure("renew", preparing, { fresh: true });
    const token = { sandbox: sandbox.id, seconds, before: record.expiresAt ?? "" };
    return new Operation(runtime, planRenew(runtime, sandbox, submission, token), as);
  });
}
