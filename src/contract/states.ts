export const SANDBOX_STATES = [
  "creating",
  "restoring",
  "running",
  "suspending",
  "paused",
  "archived",
  "resuming",
  "capturing",
  "deleting",
  "deleted",
  "failed",
  "outcome-unknown",
] as const;

export const STORED_STATES = [
  "creating",
  "ready",
  "unavailable",
  "deleting",
  "deleted",
  "failed",
  "outcome-unknown",
] as const;

/** `paused` keeps memory; `archived` keeps only the disk. Later releases may add states. */
export type SandboxState = (typeof SANDBOX_STATES)[number];

/** The state of a snapshot, volume or image. Later releases may add states. */
export type StoredState = (typeof STORED_STATES)[number];

/** The state of a process or terminal. Later releases may add states. */
export type ProcessState =
  | "starting"
  | "running"
  | "disconnected"
  | "terminating"
  | "exited"
  | "failed"
  | "outcome-unknown";

/** The state of one mutation. Later releases may add states. */
export type OperationState =
  | "prepared"
  | "sending"
  | "accepted"
  | "outcome-unknown"
  | "succeeded"
  | "failed";

/** The state of a pool. Later releases may add states. */
export type PoolState = "filling" | "full" | "stalled" | "closing" | "closed" | "failed";

/** The state of a pool, a map, a fork or a keyed snapshot. Later releases may add states. */
export type FanOutState =
  | PoolState
  | "running"
  | "draining"
  | "capturing"
  | "restoring"
  | "finding"
  | "starting"
  | "claiming"
  | "waiting"
  | "building"
  | "cleaning"
  | "undoing"
  | "succeeded";

export const FAN_OUT_KINDS = ["pool", "map", "fork", "keyed-snapshot"] as const;

/** The calls that make and remove sandboxes on their caller's behalf. */
export type FanOutKind = (typeof FAN_OUT_KINDS)[number];

export type StoredKind = "snapshot" | "volume" | "image";

/** Everything that has a statechart. Terminals are processes. */
export type ActorKind = "sandbox" | StoredKind | "process" | "operation" | FanOutKind;

export const OPERATION_KINDS = [
  "create",
  "restore",
  "suspend",
  "resume",
  "renew",
  "capture",
  "destroy",
  "exec",
  "process.start",
  "file",
  "process.control",
  "snapshot.delete",
  "volume.create",
  "volume.delete",
  "image.build",
  "image.delete",
] as const;

/** Which mutation an operation is. Later releases may add kinds. */
export type OperationKind = (typeof OPERATION_KINDS)[number];
