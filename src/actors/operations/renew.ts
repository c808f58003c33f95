import * as z from "zod";
import type { Call } from "../../contract/call.js";
import type { RenewResult } from "../../contract/reports.js";
import type { SandboxRecord } from "../../contract/session.js";
import { restate } from "../failures.js";
import { outlasts } from "../keep-alive.js";
import { Line } from "../line.js";
import { Operation } from "../operation.js";
import {
  type Evidence,
  type Plan,
  readToken,
  type Sending,
  type Ticket,
  type Token,
} from "../plan.js";
import type { SandboxActor } from "../sandbox.js";

/** Renewals have a line of their own, so that they never hold up a command. */
const queues = new WeakMap<SandboxActor, Line>();

/** Waits out the sandbox's own line, since the chart allows no renewal beside a call in doubt. */
async function renewable(
  sandbox: SandboxActor,
  signal?: AbortSignal,
  fresh = false,
): Promise<SandboxRecord> {
  await sandbox.queue.drain(signal);
  return sandbox.ensure("renew", signal, fresh);
}

export function planRenew(sandbox: SandboxActor, ticket: Ticket): Plan<RenewResult> {
  const { seconds, before } = readToken(ticket, { seconds: z.number(), before: z.string() });
  const { token } = ticket;
  let expiresAt: string | null = null;
  const send = async (signal: AbortSignal): Promise<Evidence> => {
    const record = await renewable(sandbox, signal);
    expiresAt = record.expiresAt ?? null;
    if (token.outlasts) return "done";
    const renew = (call: Call): Promise<SandboxRecord | void> | undefined =>
      token.leased && record.lease
        ? sandbox.port.extendLease?.(record, record.lease, call)
        : sandbox.port.renew?.(record, seconds, call);
    const reply = await sandbox.lease.exclusively(() => sandbox.mutate(renew));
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
  const stages = [{ name: "renew", send, observe, repeatable: true }] as const;
  return { kind: "renew", resource: sandbox, stages, result: () => ({ expiresAt }), ...ticket };
}

/** Without `named` seconds it never shortens: it restarts a lease, and leaves a later deadline. */
export function submitRenew(
  sandbox: SandboxActor,
  named: number | undefined,
  as: Sending,
): Promise<Operation<RenewResult>> {
  const { runtime } = sandbox;
  runtime.require(runtime.declares.expiry && sandbox.port.renew !== undefined, "renewing");
  const queue = queues.get(sandbox) ?? new Line();
  queues.set(sandbox, queue);
  const arrival = { key: String(named), momentary: true, ...as };
  return Operation.inLine({ runtime, queue }, arrival, async (signal, submission) => {
    const record = await renewable(sandbox, signal, true);
    const seconds = named ?? runtime.session.defaults.lifetimeSeconds;
    const token: Token = { sandbox: sandbox.id, seconds, before: record.expiresAt ?? "" };
    // An adapter without leases may leave `expiresAt` out although there is a deadline.
    const isEndless = runtime.declares.lease !== undefined && record.expiresAt === undefined;
    if (named === undefined && record.lease) token.leased = true;
    else if (named === undefined && (isEndless || outlasts(sandbox, seconds)))
      token.outlasts = true;
    return planRenew(sandbox, { submission, token });
  });
}
