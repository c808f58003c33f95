export { createGuest } from "./guest/index.js";
export type {
  ChannelStream,
  GuestChannel,
  GuestTransport,
  TransportLimits,
} from "./guest/transport.js";
export {
  type AdapterDefinition,
  bindAdapter,
  type BoundAdapter,
  defineAdapter,
} from "./contract/adapter.js";
export type { Call } from "./contract/call.js";
export type { Declaration } from "./contract/declaration.js";
export { AdapterError } from "./contract/errors.js";
export type {
  CommandPort,
  CommandRequest,
  CommandStatus,
  FilePort,
  Guest,
  LogPage,
  LogPosition,
  ProcessPort,
  ProcessRequest,
  ProcessStatus,
} from "./contract/guest.js";
export { pageOf, parseReply, refused, unconfirmed } from "./contract/results.js";
export type {
  AdapterSession,
  BuildRequest,
  CapturePlan,
  CreateRequest,
  ImagePort,
  ImageRecord,
  Lease,
  Mount,
  SandboxPort,
  SandboxRecord,
  SetUpRequest,
  SnapshotPort,
  SnapshotRecord,
  StoredRecord,
  VolumePort,
  VolumeRequest,
} from "./contract/session.js";
export { apiKeySchema, endpointSchema } from "./contract/settings.js";
