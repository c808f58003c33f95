// The provider's records, as they go over the wire.

export type SandboxClass = "container" | "linux-vm";

/** Where a sandbox can be asked to go. */
export type DesiredState = "started" | "stopped" | "paused" | "archived" | "destroyed";

export type SandboxState =
  | DesiredState
  | "creating"
  | "pending_build"
  | "building_snapshot"
  | "starting"
  | "restoring"
  | "resuming"
  | "snapshotting"
  | "stopping"
  | "pausing"
  | "archiving"
  | "destroying"
  | "error"
  | "build_failed";

export interface BuildInfo {
  readonly dockerfileContent: string;
  readonly createdAt: string;
  readonly updatedAt: string;
  readonly snapshotRef: string;
}

export interface VolumeMount {
  readonly volumeId: string;
  readonly mountPath: string;
  readonly subpath?: string | undefined;
}

export interface SandboxRecord {
  readonly id: string;
  readonly organizationId: string;
  name: string;
  readonly target: string;
  readonly snapshot: string | undefined;
  readonly buildInfo: BuildInfo | undefined;
  readonly sandboxClass: SandboxClass;
  readonly user: string;
  readonly env: Readonly<Record<string, string>>;
  labels: Readonly<Record<string, string>>;
  readonly public: boolean;
  networkBlockAll: boolean;
  readonly networkAllowList: string | undefined;
  readonly domainAllowList: string | undefined;
  readonly cpu: number;
  readonly gpu: number;
  readonly memory: number;
  readonly disk: number;
  readonly volumes: readonly VolumeMount[];
  state: SandboxState;
  desiredState: DesiredState;
  errorReason?: string | undefined;
  recoverable: boolean;
  autoStopInterval: number;
  autoPauseInterval: number;
  autoArchiveInterval: number;
  autoDeleteInterval: number;
  autoDestroyAt: string | undefined;
  readonly createdAt: string;
  updatedAt: string;
  lastActivityAt: string;
}

export interface SnapshotRecord {
  readonly id: string;
  readonly organizationId: string | undefined;
  readonly general: boolean;
  readonly name: string;
  readonly imageName: string;
  readonly buildInfo?: BuildInfo | undefined;
  readonly sandboxClass: SandboxClass;
  readonly regionIds: readonly string[];
  readonly cpu: number;
  readonly gpu: number;
  readonly mem: number;
  readonly disk: number;
  readonly size: number | null;
  readonly entrypoint: readonly string[] | null;
  readonly sourceSandboxId: string | null;
  state:
    | "pending"
    | "pulling"
    | "building"
    | "snapshotting"
    | "active"
    | "inactive"
    | "error"
    | "build_failed"
    | "removing";
  errorReason: string | null;
  readonly createdAt: string;
  updatedAt: string;
  lastUsedAt: string | null;
}

export interface VolumeRecord {
  readonly id: string;
  readonly organizationId: string;
  name: string;
  state: "pending_create" | "ready" | "pending_delete" | "deleted";
  readonly errorReason: null;
  readonly createdAt: string;
  updatedAt: string;
}

export interface WarmPoolRecord {
  readonly id: string;
  readonly organizationId: string;
  /** A name or an id, whichever the pool was made with. */
  readonly snapshot: string;
  readonly target: string;
  readonly pool: number;
  currentSize: number;
  readonly cpu: number;
  readonly mem: number;
  readonly disk: number;
  readonly osUser: string;
  readonly env: Readonly<Record<string, string>>;
  readonly createdAt: string;
  readonly updatedAt: string;
}

export function buildInfoOf(dockerfileContent: string, now: string): BuildInfo {
  const snapshotRef = `daytona-${crypto.randomUUID()}:daytona`;
  return { dockerfileContent, createdAt: now, updatedAt: now, snapshotRef };
}

/** Orders records by a text field, such as a time in ISO 8601. */
export function compareText(left: string, right: string): number {
  return left < right ? -1 : Number(left > right);
}
