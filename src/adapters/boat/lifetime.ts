// Boat has one timer, which archives. A lease is that timer, set again on use.
import {
  type CreateRequest,
  DEFAULT_LEASE,
  type Lease,
  refused,
  RESERVED_PREFIX,
} from "../../adapter.js";
import { LIFETIME } from "./settings.js";
import type { WireSandbox } from "./wire.js";

/** Boat overwrites the stored lifetime at each renewal, so the one to resume with is kept here. */
export const LIFETIME_LABEL = `${RESERVED_PREFIX}lifetime`;
const LEASED = "lease:";
/** Labels never change, so a renewal that ends a lease marks the display name, in the same request. */
const LEASE_ENDED = " (fixed deadline)";
const LONGEST_NAME = 120;

export function checkLifetime(seconds: number): number {
  if (seconds >= LIFETIME.min && seconds <= LIFETIME.max) return seconds;
  throw refused("INVALID_ARGUMENT", `${LIFETIME.rule}, not ${seconds} seconds.`);
}

export function lifetimeLabel({ lease, lifetimeSeconds }: CreateRequest): string {
  return lease ? LEASED + lease.idleSeconds : String(lifetimeSeconds);
}

export function leaseOf({ labels, name }: WireSandbox): Lease | undefined {
  const label = labels?.[LIFETIME_LABEL] ?? "";
  if (!label.startsWith(LEASED) || name?.endsWith(LEASE_ENDED)) return undefined;
  return { ...DEFAULT_LEASE, idleSeconds: Number(label.slice(LEASED.length)) };
}

/** What a resume sets the timer to. Undefined leaves it at the last renewal's. */
export function windowOf(wire: WireSandbox): number | undefined {
  return leaseOf(wire)?.idleSeconds ?? (Number(wire.labels?.[LIFETIME_LABEL]) || undefined);
}

export function nameWithoutLease(name: string): string {
  return name.slice(0, LONGEST_NAME - LEASE_ENDED.length) + LEASE_ENDED;
}
