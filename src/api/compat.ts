// Earlier names for the same classes and types. They stay supported; new code uses the plain ones.
import type { RecoveryReference } from "../contract/references.js";
import type { BeachsideClient } from "./client.js";
import type { ConnectOptions } from "./options.js";
import type { SandboxHandle } from "./sandbox.js";

export { Client as AdapterDirectClient } from "./client.js";
export { Operation as AdapterOperation } from "./operation.js";
export { Sandbox as AdapterSandbox } from "./sandbox.js";
export { Snapshot as AdapterSnapshot, Volume as AdapterVolume } from "./stored.js";

export type AdapterRecoveryReference = RecoveryReference;
export type AdapterConnectOptions = ConnectOptions;
export type DirectConnectOptions = ConnectOptions;
export type DirectBeachsideClient = BeachsideClient;
export type DirectSandboxHandle = SandboxHandle;
