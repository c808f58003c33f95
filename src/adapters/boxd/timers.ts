// A named lifetime is boxd's deletion timer alone. A lease adds its two idle timers.
import { AdapterError, type Call, type Lease, unconfirmed } from "../../adapter.js";
import type { Connection } from "./connection.js";
import type { MachineRecord } from "./machines.js";
import { clampLifetime } from "./settings.js";
import { deadlineSchema } from "./wire.js";

/** A suspended machine still holds its memory, which after this long goes to disk. */
export const HIBERNATE_SECONDS = 3600;

/** Gives the new deadline. */
export function deleteAfter(
  { api }: Connection,
  id: string,
  seconds: number,
  call: Call,
): Promise<string> {
  return api.read(`set the expiry of ${id}`, deadlineSchema, call, ({ machines }) =>
    machines.setDeleteAfter(id, clampLifetime(seconds)),
  );
}

export async function renew(
  connection: Connection,
  machine: MachineRecord,
  seconds: number,
  call: Call,
): Promise<MachineRecord> {
  const { id, lease } = machine;
  const expiresAt = await deleteAfter(connection, id, seconds, call);
  if (!lease) return { ...machine, expiresAt };
  await connection.api
    .send(`turn the idle timers of ${id} off`, call, async ({ machines }) => {
      await machines.setAutoHibernateTimeout(id, 0);
      // Last, because `toRecord` detects a lease by this timer.
      await machines.setAutoSuspendTimeout(id, 0);
    })
    .catch((error: unknown) => {
      // The deadline has moved, so this is no refusal.
      throw error instanceof AdapterError && error.effect === "none"
        ? unconfirmed(error.message)
        : error;
    });
  return { ...machine, expiresAt, lease: undefined, idleStop: undefined };
}

export async function extendLease(
  connection: Connection,
  machine: MachineRecord,
  { idleSeconds, keepSeconds }: Lease,
  call: Call,
): Promise<MachineRecord> {
  const { id } = machine;
  const [expiresAt] = await Promise.all([
    deleteAfter(connection, id, keepSeconds, call),
    connection.api.send(`restart the idle timer of ${id}`, call, ({ machines }) =>
      machines.setAutoSuspendTimeout(id, idleSeconds),
    ),
  ]);
  return { ...machine, expiresAt };
}
