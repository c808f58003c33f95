// What Boat says of a sandbox, in the contract's terms.
import { refused, type SandboxRecord } from "../../adapter.js";
import { leaseOf, windowOf } from "./lifetime.js";
import type { WireSandbox } from "./wire.js";

export interface BoatSandbox extends SandboxRecord {
  readonly name: string;
  /** The lifetime that a resume gives it. */
  readonly windowSeconds: number | undefined;
  /** False when Boat saves nothing of its disk, so that a stop erases it. */
  readonly keepsDisk: boolean;
  /** Its stopped disk has been purged. */
  readonly diskExpired: boolean;
  /** Boat stores the text and output of its commands. */
  readonly keepsHistory: boolean;
}

const UP = new Set(["ready", "idle", "running"]);
const OPEN_STOP = new Set(["pending", "failing"]);

export function sandboxRecord(wire: WireSandbox): BoatSandbox {
  const stop = wire.stop && OPEN_STOP.has(wire.stop.status) ? wire.stop : undefined;
  const isStalled =
    stop?.status === "failing" && (UP.has(wire.state) || wire.state === "archiving");
  return {
    id: wire.id,
    name: wire.name ?? wire.id,
    nativeState: stop && (isStalled || UP.has(wire.state)) ? `stop-${stop.status}` : wire.state,
    labels: wire.labels ?? {},
    createdAt: wire.createdAt ?? undefined,
    expiresAt: wire.archiveAfter ?? undefined,
    suspendedAt: wire.stoppedAt ?? undefined,
    lease: leaseOf(wire),
    windowSeconds: windowOf(wire),
    stalledSuspend: isStalled || undefined,
    reason: stop?.error ?? wire.error ?? undefined,
    keepsDisk: wire.snapshots !== false,
    diskExpired: Boolean(wire.dataExpiredAt),
    keepsHistory: wire.monitoring !== false,
  };
}

/** An organization's members see each other's sandboxes. A personal one has no other members. */
export function isOwnedBy(account: string, { createdById, access, team }: WireSandbox): boolean {
  if (createdById) return createdById === account;
  return access ? access === "owner" : !team;
}

/** Refuses, before anything is sent, what would lose the disk or needs one that is lost. */
export function requireDisk({ id, keepsDisk, diskExpired }: BoatSandbox, verb: string): void {
  const cannot = `Cannot ${verb} sandbox ${id}`;
  if (diskExpired)
    throw refused("UNAVAILABLE", `${cannot}: Boat has purged its stopped disk. Destroy it.`);
  if (keepsDisk) return;
  throw refused(
    "UNSUPPORTED",
    `${cannot}: its snapshots are off, so Boat discards its disk at a stop. Turn snapshots on for the account, and create another.`,
  );
}
