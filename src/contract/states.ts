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

export type StoredKind = "snapshot" | "volume" | "image";

/** Everything that has a statechart. Terminals are processes. */
export type ActorKind = "sandbox" | StoredKind | "process" | "operation";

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
