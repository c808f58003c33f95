export type { ProviderClock } from "./contract/clock.js";
export type { GatePort, GateRequest, GateState } from "./contract/gate.js";
export { prefixEnv, type SealedEnv, sealEnv, unsealEnv } from "./guest/env.js";
export { createGuest } from "./guest/index.js";
export type {
  ChannelStream,
  GuestChannel,
  GuestTransport,
  TransportLimits,
} from "./guest/transport.js";
export {
  type AdapterDefinition,
  type AdapterSpec,
  bindAdapter,
  type BoundAdapter,
  defineAdapter,
  type HostPolicy,
  type PolicyAdapterDefinition,
} from "./contract/adapter.js";
export { Advice } from "./contract/advice.js";
export type { AllowList } from "./contract/allow-list.js";
export type { Call } from "./contract/call.js";
export type { Declaration } from "./contract/declaration.js";
export type { CapturedOutput } from "./contract/output.js";
export { AdapterError, type AdapterErrorDetails, type ErrorCode } from "./contract/errors.js";
export type {
  Contents,
  FetchedEntry,
  FileChange,
  FileEdit,
  FilePiece,
  FilePort,
  Filling,
  Listing,
  PieceRequest,
  ScanRequest,
  Upload,
} from "./contract/files.js";
export type { ForwardPort, Outgoing, WatchNotice, WatchPort } from "./contract/workspace.js";
export { Label, RESERVED_PREFIX } from "./contract/labels.js";
export type {
  ClaimPort,
  ClaimStatus,
  CommandPort,
  CommandQuery,
  CommandRequest,
  CommandStatus,
  EndCause,
  Guest,
  Identity,
  LaunchIdentity,
  LogPage,
  LogPosition,
  ProcessControl,
  ProcessEntry,
  ProcessPort,
  ProcessRequest,
  ProcessStatus,
  SessionKind,
} from "./contract/guest.js";
export { parse } from "./contract/parse.js";
export { importPeer, lendingRequire } from "./contract/peers.js";
export type { Facts } from "./contract/references.js";
export { pageOf, parseReply, refused, unconfirmed } from "./contract/results.js";
export type {
  AdapterSession,
  BuildRequest,
  CapturePlan,
  CreateRequest,
  Dockerfile,
  ImagePort,
  ImageRecord,
  Lease,
  Mount,
  SandboxPort,
  SandboxRecord,
  SessionDefaults,
  SetUpRequest,
  SnapshotPort,
  SnapshotRecord,
  StoredRecord,
  VolumePort,
  VolumeRequest,
} from "./contract/session.js";
export {
  apiKeySchema,
  DEFAULT_LEASE,
  endpointSchema,
  imageSettingSchema,
  isSecureUrl,
  keepSchema,
  lifetimeSchema,
  preserveSchema,
  resourcesSchema,
  storagePolicySchema,
} from "./contract/settings.js";
export {
  type IdleStop,
  type ImageSource,
  type Labels,
  type Page,
  type PageRequest,
  Preserve,
  type Preview,
  type Resources,
  type Variables,
} from "./contract/values.js";
export {
  dial,
  type DialOptions,
  failureOf,
  type Http,
  type HttpBody,
  type HttpOptions,
  type HttpReply,
  type HttpRequest,
  isOk,
  jsonOf,
  openHttp,
  path,
  readJson,
  retryAfterSeconds,
  type WebSocketRequest,
} from "./adapters/http/index.js";
