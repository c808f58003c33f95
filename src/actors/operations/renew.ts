import * as z from "zod";
import type { Call } from "../../contract/call.js";
import type { RenewResult } from "../../contract/reports.js";
import type { SandboxRecord } from "../../contract/session.js";
import { restate } from "../failures.js";
import { outlasts } from "../keep-alive.js";
import { Line } from "../line.js";
import { Operation } from "../operation.js";
import type { Evidence, Plan, Submission, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { readToken } from "./token.js";

/** Renewals have a line of their own, so that they never hold up a command. */
const queues = new WeakMap<SandboxActor, Line>();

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
    if (token.outlasts) {
      expiresAt = record.expiresAt ?? null;
      return "done";
    }
    const { sandboxes } = runtime.session;
    const renew = (call: Call): Promise<SandboxRecord | void> | undefined =>
      token.leased && record.lease
        ? sandboxes.extendLease?.(record, record.lease, call)
        : sandboxes.renew?.(record, seconds, call);
    const reply = await sandbox.lease.exclusively(() => runtime.caller.mutate(renew, {}));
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
    // Replacing a lease with a deadline can take a provider several requests.
    if (sighting.record.lease && !token.leased) return "absent";
    return accepted || token.outlasts || (expiresAt ?? "") !== before ? "done" : "absent";
  };
  return {
    kind: "renew",
    submission,
    token,
    stages: [{ name: "renew", send, observe, repeatable: true }],
    resourceId: () => sandbox.id,
    result: () => ({ expiresAt }),
  };
}

/**
 * Without `named` seconds it never shortens: it restarts a lease, and leaves a later deadline as it
 * is.
 */
export function submitRenew(
  runtime: Runtime,
  sandbox: SandboxActor,
  named: number | undefined,
  { submission, ...as }: Submission,
  signal: AbortSignal | undefined,
): Promise<Operation<RenewResult>> {
  runtime.require(
    runtime.declares.expiry && runtime.session.sandboxes.renew !== undefined,
    "renewing",
  );
  const queue = queues.get(sandbox) ?? new Line();
  queues.set(sandbox, queue);
  return Operation.inLine(
    runtime,
    queue,
    { ...as, key: String(named) },
    signal,
    async (preparing) => {
      await sandbox.queue.drain(preparing);
      const record = await sandbox.ensure("renew", preparing, { fresh: true });
      const seconds = named ?? runtime.session.defaults.lifetimeSeconds;
      const token: Token = { sandbox: sandbox.id, seconds, before: record.expiresAt ?? "" };
      // An adapter without leases may leave `expiresAt` out although there is a deadline.
      const isEndless = runtime.declares.lease !== undefined && record.expiresAt === undefined;
      if (named === undefined && record.lease) token.leased = true;
      else if (named === undefined && (isEndless || outlasts(runtime, record, seconds)))
        token.outlasts = true;
      return planRenew(runtime, sandbox, submission, token);
    },
  );
}
