import type { Declaration } from "../contract/declaration.js";
import type { Origin, Scope } from "../contract/references.js";
import type { CheckResult } from "../contract/reports.js";
import type { SandboxState } from "../contract/states.js";
import type { Preserve, Preview } from "../contract/values.js";

/** A key of `capabilities().supports`. */
export type Feature =
  | "suspend"
  | "renew"
  | "labels"
  | "env"
  | "allowLists"
  | "processes"
  | "previews"
  | "forwards"
  | "snapshots"
  | "snapshotLabels"
  | "volumes"
  | "readOnlyMounts"
  | "mountSubpaths"
  | "mountsAtRestore"
  | "durableVolumes"
  | "preparedImages"
  | "ociImages"
  | "dockerfiles"
  | "imageManagement";

/** What a connection offers. Commands and files work everywhere. Later releases may add members. */
export interface Capabilities {
  readonly provider: string;
  /** The account and place that this connection sees. Every reference carries it. */
  readonly scope: Scope;
  /** `processes` covers terminals and `onOutput`. */
  readonly supports: Readonly<Record<Feature, boolean>>;
  readonly networks: readonly string[];
  /** What a suspension can keep. */
  readonly suspension: readonly Preserve[];
  /** What a snapshot can keep. */
  readonly snapshots: readonly Preserve[];
  readonly previews: readonly Preview["access"][];
  /**
   * What becomes of an unused sandbox that has no named lifetime: what its suspension `keeps` at
   * the least, and whether the provider `deletes` it after `keepSeconds`. Null where there are no
   * leases, and every sandbox gets the adapter's default lifetime.
   */
  readonly lease: { readonly keeps: Preserve; readonly deletes: boolean } | null;
  /** What becomes of a sandbox when a named lifetime ends. */
  readonly expiry: "deleted" | "archived" | "paused" | "never";
  /** `exact`: racing processes never get two sandboxes for one key. `best-effort`: they might. */
  readonly getOrCreate: "exact" | "best-effort" | "unsupported";
}

/** What the connection offers, and which calls one sandbox would accept now. */
export interface SandboxCapabilities extends Capabilities {
  readonly state: SandboxState;
  /** Whether each call would be accepted in that state. */
  readonly eligibility: Readonly<
    Record<"exec" | "renew" | "suspend" | "resume" | "snapshot", CheckResult>
  >;
}

export function capabilitiesOf(
  { provider, scope }: Pick<Origin, "provider" | "scope">,
  declares: Declaration,
): Capabilities {
  const { suspension = [], previews = [], snapshots, volumes, images, labels = false } = declares;
  const keyed = declares.uniqueSubmissions ? "exact" : "best-effort";
  return {
    provider,
    scope,
    supports: {
      suspend: suspension.length > 0,
      renew: declares.expiry !== undefined,
      labels,
      env: declares.env ?? false,
      allowLists: declares.allowLists ?? false,
      processes: declares.processes ?? false,
      previews: previews.length > 0,
      forwards: declares.forwards ?? false,
      snapshots: snapshots !== undefined,
      snapshotLabels: snapshots?.labels ?? false,
      volumes: volumes !== undefined,
      readOnlyMounts: volumes?.readOnly ?? false,
      mountSubpaths: volumes?.subpaths ?? false,
      mountsAtRestore: volumes?.atRestore ?? false,
      durableVolumes: volumes?.durable ?? false,
      preparedImages: images?.prepared ?? false,
      ociImages: images?.oci !== undefined,
      dockerfiles: images?.dockerfiles ?? false,
      imageManagement: images?.states !== undefined,
    },
    networks: [...declares.networks],
    suspension: [...suspension],
    snapshots: [...(snapshots?.preserve ?? [])],
    previews: [...previews],
    lease: declares.lease ? { ...declares.lease } : null,
    expiry: declares.expiry ?? "never",
    getOrCreate: labels ? keyed : "unsupported",
  };
}
