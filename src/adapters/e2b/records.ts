import {
  DEFAULT_LEASE,
  type Lease,
  refused,
  RESERVED_PREFIX,
  type SandboxRecord,
} from "../../adapter.js";
import type { WireSandbox, WireStarted } from "./wire.js";

export const OwnLabel = {
  /** The seconds that a create or resume gives it. E2B forgets them at a pause. */
  window: `${RESERVED_PREFIX}window`,
  leased: `${RESERVED_PREFIX}leased`,
  /** Its sealed variables. Metadata is in no snapshot, and the key is in no metadata. */
  env: `${RESERVED_PREFIX}env`,
  /** Tells apart the creates that share a key. */
  attempt: `${RESERVED_PREFIX}attempt`,
  /** The snapshot that a fork was restored from, which is deleted with the last of its forks. */
  forkedBy: `${RESERVED_PREFIX}forked-by`,
} as const;

/**
 * Metadata never changes, so a renewal that ends a lease tells other clients by denying this
 * address. It is reserved for documentation, so no traffic is affected.
 */
export const LEASE_ENDED = "203.0.113.255/32";

export interface Sandbox extends SandboxRecord {
  /** As a read or a list gave it. Absent for a create's reply, which has only `started`. */
  readonly wire?: WireSandbox;
  readonly started: WireStarted;
}

export function windowOf({ labels }: Pick<Sandbox, "labels">): number {
  return Number(labels[OwnLabel.window]) || DEFAULT_LEASE.idleSeconds;
}

function leaseOf({ metadata, network }: WireSandbox): Lease | undefined {
  if (!metadata?.[OwnLabel.leased] || network?.denyOut?.includes(LEASE_ENDED)) return undefined;
  return { ...DEFAULT_LEASE, idleSeconds: windowOf({ labels: metadata }) };
}

export function sandboxRecord(wire: WireSandbox): Sandbox {
  const { sandboxID: id, state, pauseMode, volumeMounts } = wire;
  const isPaused = state === "paused";
  return {
    id,
    nativeState: isPaused && pauseMode === "filesystem" ? "paused-filesystem" : state,
    labels: wire.metadata ?? {},
    // E2B keeps no earlier time than the start of this run.
    createdAt: wire.startedAt,
    expiresAt: isPaused ? undefined : wire.endAt,
    suspendedAt: isPaused ? wire.endAt : undefined,
    lease: leaseOf(wire),
    // A read shows a paused sandbox without its mounts, and any other's only by name.
    mounts: !isPaused && !volumeMounts?.length ? [] : undefined,
    wire,
    started: wire,
  };
}

/**
 * Refuses to save a sandbox that is killed at its deadline: E2B would then bring it back, paused,
 * with the saved files.
 */
export function requireAutoPause({ id, wire }: Sandbox, action: string): void {
  if (wire?.lifecycle?.onTimeout !== "kill") return;
  throw refused(
    "UNSUPPORTED",
    `Cannot ${action} sandbox ${id}: it is ephemeral, and once saved E2B would bring it back at its deadline with older files. Use one made with autoPause, or by a connection without ephemeral.`,
  );
}
