// Resources as the API shows them.
import type { Account, SavedSnapshot } from "./account.js";
import type { Sandbox, Size } from "./sandbox.js";

export const VCPUS: Readonly<Record<Size, number>> = { small: 2, default: 4, large: 8, xlarge: 16 };

const iso = (time: number | undefined): string | null =>
  time === undefined ? null : new Date(time).toISOString();

export function sandboxView({ switches }: Account, sandbox: Sandbox): object {
  const { id, name, state, error, ttlSeconds, archiveAfter, stop, blueprint } = sandbox;
  const { type, labels, snapshots, monitoring, visibility, environment, foreign } = blueprint;
  return {
    id,
    name,
    state,
    error,
    type,
    vcpu: VCPUS[type],
    memoryGB: VCPUS[type] * 2,
    ttlSeconds,
    archiveAfter,
    createdAt: iso(sandbox.createdAt),
    stoppedAt: iso(sandbox.stoppedAt),
    dataExpiredAt: iso(sandbox.dataExpiredAt),
    createdById: foreign ? "usr_colleague" : switches.accountId,
    access: foreign ? "use" : "owner",
    visibility,
    ...(visibility && { team: { id: "team_simulated", name: "Simulated" } }),
    labels,
    snapshots,
    monitoring,
    environment,
    stop,
    health: "ok",
    snapshotAvailable: snapshots && state === "archived",
    desktopAvailable: state === "idle",
    desktopUrl: state === "idle" ? `https://desktop.invalid/${id}?token=desktop-secret` : null,
  };
}

export function snapshotView({ switches }: Account, { frozen, ...rest }: SavedSnapshot): object {
  const shown = rest.status !== "saving" || switches.resaveShowsOldId ? frozen : undefined;
  return { ...rest, snapshotId: shown?.id, type: shown?.source.type };
}
