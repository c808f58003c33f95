// Turns Daytona's sandbox into the contract's record.
import type { IdleStop, Lease, SandboxRecord } from "../../adapter.js";
import type { WireChange, WireSandbox } from "./wire.js";

export const LINUX_VM = "linux-vm";

/** Settings that Daytona's own record does not give back. */
export const OwnLabel = {
  network: "beachside.network",
  lifetimeMinutes: "beachside.lifetime-minutes",
  envKey: "beachside.env-key",
  /** The idle minutes of the lease that it was made with. */
  lease: "beachside.lease-minutes",
} as const;

export interface Sandbox extends SandboxRecord {
  readonly native: WireSandbox;
}

const AT_REST = new Set(["started", "paused", "stopped", "archiving", "archived"]);

/** The state on the way to each desired one. */
const HEADING_FOR = new Map([
  ["started", "resuming"],
  ["paused", "pausing"],
  ["stopped", "stopping"],
  ["destroyed", "destroying"],
]);

/** Daytona can go on showing a resting state after it has accepted the request that ends it. */
function stateOf({ state, desiredState }: WireSandbox): string {
  if (!state) return "unknown";
  const leaving = AT_REST.has(state) && desiredState !== state;
  return (leaving && HEADING_FOR.get(desiredState ?? "")) || state;
}

function idleStopOf({ autoStopInterval, autoPauseInterval }: WireSandbox): IdleStop | undefined {
  if (autoStopInterval) return { seconds: autoStopInterval * 60, action: "stop" };
  return autoPauseInterval ? { seconds: autoPauseInterval * 60, action: "suspend" } : undefined;
}

export function hasFailed({ state }: Pick<WireChange, "state">): boolean {
  return state === "error" || state === "build_failed";
}

/** A renewal that names a deadline turns auto-delete off, unless the sandbox is ephemeral. */
function leaseOf({ labels, autoDeleteInterval, autoDestroyAt }: WireSandbox): Lease | undefined {
  const idleSeconds = Number(labels?.[OwnLabel.lease]) * 60;
  const keepSeconds = (autoDeleteInterval ?? -1) * 60;
  if (!idleSeconds || keepSeconds < 0) return undefined;
  if (keepSeconds > 0) return { idleSeconds, keepSeconds };
  return autoDestroyAt ? undefined : { idleSeconds, keepSeconds: idleSeconds };
}

export function sandboxRecord(native: WireSandbox): Sandbox {
  const labels = native.labels ?? {};
  return {
    id: native.id,
    nativeState: stateOf(native),
    labels,
    createdAt: native.createdAt ?? undefined,
    expiresAt: native.autoDestroyAt ?? undefined,
    idleStop: idleStopOf(native),
    lease: leaseOf(native),
    reason: native.errorReason ?? undefined,
    mounts: native.volumes?.map(({ volumeId, mountPath, subpath }) => ({
      volumeId,
      path: mountPath,
      access: "read-write",
      subpath: subpath ?? undefined,
    })),
    // A sandbox from a warm pool may lack the lifetime that was asked for, and would never expire.
    needsSetUp: !native.autoDestroyAt && OwnLabel.lifetimeMinutes in labels,
    native,
  };
}

export function hasMounts({ mounts = [] }: Sandbox): boolean {
  return mounts.length > 0;
}
