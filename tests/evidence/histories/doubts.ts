// Invariant 7: once the network heals within reconcileSeconds, no call of a living client ends in
// OUTCOME_UNKNOWN, unless the provider offers neither a duplicate check nor evidence.
import type { RecoveryReference } from "beachside";
import type { CloudName } from "../../support/providers.js";

/** What was so when a call ended in OUTCOME_UNKNOWN, by the simulator's records. */
export interface Circumstances {
  readonly cloud: CloudName;
  readonly reference: Pick<RecoveryReference, "operation" | "stage"> | undefined;
  readonly isRecovery: boolean;
  readonly isImpatient: boolean;
  readonly calmSeconds: number;
  readonly secondsSinceStall: number;
  /** The phase of its sandbox, if it has one. */
  readonly phase: string | undefined;
  /** Something else stopped, started or ended that sandbox during the call. */
  readonly wasUpset: boolean;
  /** The provider refused the repeat, as for a volume in use. That does not stop a late first request. */
  readonly wasRepeatRefused?: boolean;
  /** The provider holds a resource that is named or labelled for its submission. */
  readonly isMade: boolean;
}

/** Time for a request that a fault struck to time out, and for one more try. */
const HEALING_SECONDS = 2.5;

/** From each provider's reference: what it refuses a duplicate of, by name or by key. */
const REFUSES_DUPLICATES: Record<CloudName, string[]> = {
  daytona: ["create", "restore", "volume.create", "image.build"],
  boat: ["create", "restore"],
  boxd: ["create", "restore"],
  e2b: ["volume.create"],
};
const REPEAT_REFUSED = "its repeat was refused, and the first cannot be barred";
const HARMLESS_TWICE = /^(renew|destroy|\w+\.delete)$/;
const MAKES = /^(create|restore|capture|volume\.create|image\.build)$/;
const SHOWN_BY: Record<string, string[]> = {
  suspend: ["paused", "stopped"],
  stop: ["paused", "stopped"],
  resume: ["running"],
  restart: ["running"],
};

/** Why the outcome had to stay unknown. Undefined if it did not have to. */
export function causeOf(was: Circumstances): string | undefined {
  const { cloud, reference, phase = "", wasUpset } = was;
  if (!reference) return undefined;
  const { operation, stage } = reference;
  if (was.isImpatient) return "reconcileSeconds was 0";
  if (was.calmSeconds < HEALING_SECONDS) return "the network had not healed in time";
  if (was.secondsSinceStall < HEALING_SECONDS) return "the test process was starved of CPU";

  const target = SHOWN_BY[stage];
  if (target?.includes(phase))
    return wasUpset ? "a stop or start was undone by another" : undefined;
  if (target) return `no duplicate check, and no trace of a ${stage}`;
  if (MAKES.test(operation)) {
    if (was.isMade && stage !== "set-up") return undefined;
    if (was.isRecovery) return "recover() found no trace, and never sends";
    if (was.wasRepeatRefused) return REPEAT_REFUSED;
    const isChecked = REFUSES_DUPLICATES[cloud].includes(operation);
    return isChecked ? undefined : `no duplicate check, and no trace of a ${operation}`;
  }
  if (HARMLESS_TWICE.test(operation)) {
    if (was.isRecovery) return "recover() found no trace, and never sends";
    if (was.wasRepeatRefused) return REPEAT_REFUSED;
    if (operation !== "renew") return undefined;
  }
  // What is left keeps its evidence in the sandbox, or on its record.
  return wasUpset || phase !== "running"
    ? "its sandbox stopped or ended, with the evidence"
    : undefined;
}
