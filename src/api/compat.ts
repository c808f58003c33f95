// Earlier names for the same classes and types. They stay supported; new code uses the plain ones.
import type { RecoveryReference } from "../contract/references.js";
import type { BeachsideClient } from "./client.js";
import type { ConnectOptions } from "./options.js";
import type { SandboxHandle } from "./sandbox.js";

export { Client as AdapterDirectClient } from "./client.js";
export { Operation as AdapterOperation } from "./operation.js";
export { Sandbox as AdapterSandbox } from "./sandbox.js";
export { Snapshot as AdapterSnapshot, Volume as AdapterVolume } from "./stored.js";

/** Another name for `RecoveryReference`. */
export type AdapterRecoveryReference = RecoveryReference;
/** Another name for `ConnectOptions`. */
export type AdapterConnectOptions = ConnectOptions;
/** Another name for `ConnectOptions`. */
export type DirectConnectOptions = ConnectOptions;
/** Another name for `BeachsideClient`. */
export type DirectBeachsideClient = BeachsideClient;
/** Another name for `SandboxHandle`. */
export type DirectSandboxHandle = SandboxHandle;
