import { recover } from "../../actors/operations/recover.js";
import type { Runtime } from "../../actors/runtime.js";
import type { ExecOutput } from "../../contract/output.js";
import type {
  DestroyResult,
  RenewResult,
  ResumeResult,
  SuspendResult,
} from "../../contract/reports.js";
import type { OperationKind } from "../../contract/states.js";
import { presentOutput } from "../command/exec.js";
import { type ImageBuildResult, presentBuild } from "../image/build.js";
import type { ProcessHandle, TerminalHandle } from "../process/handle.js";
import { presentProcess } from "../process/start.js";
import { referenceOf } from "../references.js";
import {
  presentCapture,
  presentSandbox,
  type SandboxHandle,
  type SnapshotResult,
} from "../sandbox/handle.js";
import type { VolumeHandle } from "../volume/handle.js";
import { presentVolume } from "../volume/manager.js";
import { asItIs, Operation, type OperationHandle, type Presenter } from "./handle.js";

/** What each kind of operation resolves with. */
export interface OperationResults {
  create: SandboxHandle;
  restore: SandboxHandle;
  suspend: SuspendResult;
  resume: ResumeResult;
  renew: RenewResult;
  capture: SnapshotResult;
  destroy: DestroyResult;
  exec: ExecOutput;
  "process.start": ProcessHandle<"text" | "bytes"> | TerminalHandle;
  file: undefined;
  "process.control": undefined;
  "snapshot.delete": undefined;
  "volume.create": VolumeHandle;
  "volume.delete": undefined;
  "image.build": ImageBuildResult;
  "image.delete": undefined;
}

/** What `recover()` gives. Checking `kind` narrows the result. */
export type RecoveredOperation<Kind extends OperationKind = OperationKind> = {
  [Each in Kind]: OperationHandle<OperationResults[Each], Each>;
}[Kind];

/** Results that are plain data already are not listed. */
const PRESENTERS: { [Kind in OperationKind]?: Presenter<never, OperationResults[Kind]> } = {
  create: presentSandbox,
  restore: presentSandbox,
  capture: presentCapture,
  exec: presentOutput,
  "process.start": presentProcess,
  "volume.create": presentVolume,
  "image.build": presentBuild,
};

export const presenterOf = (kind: OperationKind): Presenter<never, unknown> =>
  PRESENTERS[kind] ?? asItIs;

export function recovered(runtime: Runtime, reference: unknown): RecoveredOperation {
  const saved = referenceOf(runtime, "operation", reference);
  return new Operation(recover(runtime, saved), presenterOf(saved.operation)) as never;
}
