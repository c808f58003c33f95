export type { Capabilities, SandboxCapabilities } from "./api/capabilities.js";
export type { BeachsideClient } from "./api/client.js";
export {
  type AdapterConnectOptions,
  AdapterDirectClient,
  AdapterOperation,
  type AdapterRecoveryReference,
  AdapterSandbox,
  AdapterSnapshot,
  AdapterVolume,
  type DirectBeachsideClient,
  type DirectConnectOptions,
  type DirectSandboxHandle,
} from "./api/compat.js";
export { Beachside } from "./api/connect.js";
export type { DirectoryListing, DownloadResult } from "./api/files/handle.js";
export type { ReapInput, ReapResult } from "./api/fleet.js";
export type {
  ImageBuildResult,
  OperationHandle,
  RecoveredOperation,
  SnapshotResult,
} from "./api/operation.js";
export type { PreparedAttempt } from "./api/operations.js";
export type {
  CloseOptions,
  ConnectOptions,
  CreateInput,
  CreateOptions,
  DestroyOptions,
  ExecInput,
  ExecOptions,
  MountSpec,
  ProcessInput,
  RestoreInput,
  SnapshotRequest,
  TerminalInput,
  TransferOptions,
  WaitOptions,
} from "./api/options.js";
export type { ProcessExit, ProcessHandle, ProcessInfo, TerminalHandle } from "./api/process.js";
export type { SandboxHandle } from "./api/sandbox.js";
export type { ImageHandle, SnapshotHandle, VolumeHandle } from "./api/stored.js";
export type { BoundAdapter } from "./contract/adapter.js";
export {
  BeachsideError,
  type Effect,
  type ErrorCode,
  NoExitCodeError,
  NonzeroExitError,
  type Outcome,
  OutcomeUnknownError,
  UnsupportedFeatureError,
  WaitAbortedError,
} from "./contract/errors.js";
export type { TransitionEvent } from "./contract/events.js";
export { type ExecOutput, type OutputPreview, outputText } from "./contract/output.js";
export type {
  ImageReference,
  ProcessReference,
  RecoveryReference,
  ResourceReference,
  SandboxReference,
  SnapshotReference,
  VolumeReference,
} from "./contract/references.js";
export type {
  ByteChunk,
  CheckResult,
  DestroyResult,
  ImageInfo,
  Listing,
  RenewResult,
  ResumeResult,
  SandboxInfo,
  SnapshotInfo,
  SuspendResult,
  TextChunk,
  VolumeInfo,
} from "./contract/reports.js";
export type {
  OperationKind,
  OperationState,
  ProcessState,
  SandboxState,
  StoredState,
} from "./contract/states.js";
export {
  type Command,
  type DirectoryEntry,
  type FileStat,
  Image,
  type ImageSource,
  type PreparedImage,
  Preserve,
  type Preview,
  type WalkEntry,
} from "./contract/values.js";
