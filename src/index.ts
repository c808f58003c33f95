export type { Capabilities, Feature, SandboxCapabilities } from "./api/capabilities.js";
export type { BeachsideClient, CloseOptions } from "./api/client/client.js";
export { type AdapterSetup, Beachside, type ConnectOptions } from "./api/client/connect.js";
export type { ExecInput, ExecOptions } from "./api/command/exec.js";
export type { DirectoryListing, DownloadResult } from "./api/files/handle.js";
export type {
  DownloadOptions,
  EditInput,
  ExcludeOptions,
  NewFileOptions,
  OverwriteOptions,
  RangeOptions,
  ReadOptions,
  TransferOptions,
  UploadOptions,
  WalkOptions,
  WatchOptions,
  WriteOptions,
  WriteStreamOptions,
} from "./api/files/options.js";
export type { ImageHandle, ImageManager } from "./api/image/manager.js";
export type { BuildOptions, ImageBuildInput, ImageBuildResult } from "./api/image/build.js";
export type { FileWatch } from "./api/files/watch.js";
export type { ForwardOptions, PortForward } from "./api/sandbox/forward.js";
export type { BareOperation, OperationHandle, SubmittedOperation } from "./api/operation/handle.js";
export type { OperationManager, PreparedAttempt } from "./api/operation/manager.js";
export type { RecoveredOperation } from "./api/operation/recover.js";
export type { KeyedOptions, ListOptions, SignalOptions, WaitOptions } from "./api/options.js";
export type {
  ProcessExit,
  ProcessHandle,
  ProcessInfo,
  TerminalHandle,
} from "./api/process/handle.js";
export { sh, type ShellValue } from "./api/command/sh.js";
export type { PortOptions } from "./api/process/wait-for-port.js";
export type {
  CellResult,
  Display,
  InterpreterHandle,
  InterpreterInput,
  InterpreterManager,
} from "./api/session/interpreter.js";
export type { RunOptions, SessionInput } from "./api/session/session.js";
export type { ShellHandle, ShellManager } from "./api/session/shell.js";
export type {
  ListedProcess,
  ProcessManager,
  ReopenOptions,
  TerminalManager,
} from "./api/process/manager.js";
export type { ProcessInput, TerminalInput } from "./api/process/start.js";
export type { CreateInput, CreateOptions, RestoreInput } from "./api/sandbox/create.js";
export type { ForkInput, SourceOptions } from "./api/sandbox/fan-out.js";
export type { GetOrCreateOptions } from "./api/sandbox/get-or-create.js";
export type {
  ForkResult,
  SandboxHandle,
  SnapshotHandle,
  SnapshotResult,
} from "./api/sandbox/handle.js";
export type { DestroyOptions } from "./api/sandbox/lifecycle.js";
export type { ReapInput, ReapResult } from "./api/sandbox/list.js";
export type { SandboxManager } from "./api/sandbox/manager.js";
export type { MapOptions, MapResult, MapWork } from "./api/sandbox/map.js";
export type { PoolOptions, SandboxPool } from "./api/sandbox/pool.js";
export type { SnapshotRequest } from "./api/snapshot/capture.js";
export type { SnapshotBuild, SnapshotBuildOptions } from "./api/snapshot/keyed.js";
export type { SnapshotManager } from "./api/snapshot/manager.js";
export type { VolumeHandle } from "./api/volume/handle.js";
export type { VolumeInput, VolumeManager } from "./api/volume/manager.js";
export type { MountSpec } from "./api/volume/mount.js";
export type { BoundAdapter } from "./contract/adapter.js";
export { outputText } from "./contract/decode.js";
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
export type {
  ActorInspector,
  ActorInspectorEvent,
  ActorObserver,
  ActorSnapshot,
  ReadonlyActor,
} from "./contract/actor.js";
export type {
  ActorDetails,
  ActorState,
  ActorSummary,
  Span,
  SpanAttributes,
  Tracer,
  TransitionEvent,
} from "./contract/events.js";
export type { FileEvent, TransferProgress } from "./contract/files.js";
export type { ExecOutput, OutputPreview, PartialOutput, TextLimit } from "./contract/output.js";
export type { SandboxMetrics } from "./contract/workspace.js";
export type {
  ImageReference,
  ProcessReference,
  RecoveryReference,
  ResourceReference,
  SandboxReference,
  SnapshotReference,
  StoredReference,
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
export type { Lease } from "./contract/session.js";
export type {
  FanOutKind,
  FanOutState,
  OperationKind,
  OperationState,
  PoolState,
  ProcessState,
  SandboxState,
  StoredState,
} from "./contract/states.js";
export {
  type Command,
  type DirectoryEntry,
  type FileStat,
  type FileType,
  type DockerfileSource,
  Image,
  type ImageSource,
  type MountAccess,
  type OutputStream,
  type PreparedImage,
  Preserve,
  type Preview,
  type SignalName,
  type StoragePolicy,
  type TerminalSize,
  type WalkEntry,
} from "./contract/values.js";
