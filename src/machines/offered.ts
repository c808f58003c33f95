import type { Declaration } from "../contract/declaration.js";
import type { ActorKind, StoredKind } from "../contract/states.js";
import { Preserve } from "../contract/values.js";
import { machines } from "./index.js";

/** The part of a chart that one provider has. */
export interface Offer {
  readonly states: readonly string[];
  /** Whether the provider can take part in this event from this state. */
  allows(from: string, event: string): boolean;
}

const isStored = (kind: ActorKind): kind is StoredKind =>
  kind === "snapshot" || kind === "volume" || kind === "image";

/** Whether a `suspend()` can end in this state. */
export function suspendsTo(
  { suspension = [] }: Declaration,
  state: "paused" | "archived",
): boolean {
  return suspension.includes(
    state === "paused" ? Preserve.FILESYSTEM_AND_MEMORY : Preserve.FILESYSTEM,
  );
}

/** States and requests that a provider may lack, and whether this one has each. */
function optional(declares: Declaration, kind: ActorKind): Readonly<Record<string, boolean>> {
  if (isStored(kind)) {
    const states = Object.values(declares[`${kind}s`]?.states ?? {});
    return { unavailable: states.includes("unavailable") };
  }
  if (kind !== "sandbox") return {};
  const { suspension = [], snapshots, expiry } = declares;
  const reported = Object.values(declares.states);
  const suspends = suspension.length > 0;
  const captures = snapshots !== undefined;
  return {
    paused: suspendsTo(declares, "paused") || reported.includes("paused"),
    archived: suspendsTo(declares, "archived") || reported.includes("archived"),
    suspend: suspends,
    suspending: suspends || reported.includes("suspending"),
    resume: suspends,
    repair: declares.resumesFailed === true,
    resuming: suspends,
    capture: captures,
    capturing: captures,
    restore: captures,
    restoring: captures,
    renew: expiry !== undefined,
  };
}

function hasKind(declares: Declaration, kind: ActorKind): boolean {
  if (isStored(kind)) return Boolean(declares[`${kind}s`]?.states);
  if (kind === "fork") return Boolean(declares.snapshots);
  if (kind === "keyed-snapshot") return Boolean(declares.snapshots && declares.labels);
  return kind !== "process" || Boolean(declares.processes);
}

/** Undefined when the provider has no such resource at all. */
export function offers(declares: Declaration, kind: ActorKind): Offer | undefined {
  if (!hasKind(declares, kind)) return undefined;
  const present = optional(declares, kind);
  const has = (name: string): boolean => present[name] ?? true;
  const sources: readonly string[] = declares.snapshots?.from ?? [];
  return {
    states: Object.keys(machines[kind].states).filter((state) => state !== "new" && has(state)),
    allows: (from, event) =>
      has(from) &&
      has(event.replace(/^seen\./, "")) &&
      (event !== "capture" || sources.includes(from)),
  };
}
