import type { Declaration } from "../contract/declaration.js";
import type { ActorKind } from "../contract/states.js";
import { Preserve } from "../contract/values.js";
import { machines } from "./index.js";

/** The part of a chart that one provider has. */
export interface Offer {
  readonly states: readonly string[];
  /** Whether the provider can take part in this event from this state. */
  allows(from: string, event: string): boolean;
}

/** States and requests that a provider may lack, and whether this one has each. */
function optional(declares: Declaration, kind: ActorKind): Readonly<Record<string, boolean>> {
  if (kind === "process" || kind === "operation") return {};
  if (kind !== "sandbox") {
    const states = Object.values(declares[`${kind}s`]?.states ?? {});
    return { unavailable: states.includes("unavailable") };
  }
  const { suspension = [], snapshots, expiry } = declares;
  const reported = Object.values(declares.states);
  const suspends = suspension.length > 0;
  const captures = snapshots !== undefined;
  return {
    paused: suspension.includes(Preserve.FILESYSTEM_AND_MEMORY) || reported.includes("paused"),
    archived: suspension.includes(Preserve.FILESYSTEM) || reported.includes("archived"),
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
  if (kind === "sandbox" || kind === "operation") return true;
  return kind === "process" ? Boolean(declares.processes) : Boolean(declares[`${kind}s`]?.states);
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
