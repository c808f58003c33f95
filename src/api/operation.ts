import type { Operation as OperationActor } from "../actors/operation.js";
import type { ExecOutput } from "../contract/output.js";
import type { ImageReference, RecoveryReference } from "../contract/references.js";
import type {
  CaptureReport,
  DestroyResult,
  RenewResult,
  ResumeResult,
  SuspendResult,
} from "../contract/reports.js";
import type { OperationKind, OperationState } from "../contract/states.js";
import type { PreparedImage } from "../contract/values.js";
import type { Context } from "./context.js";
import type { SignalOptions, WaitOptions } from "./options.js";
import type { ProcessHandle, TerminalHandle } from "./process.js";
import type { SandboxHandle } from "./sandbox.js";
import { signalOptions, waitOptions } from "./schemas.js";
import { Stateful, type View } from "./stateful.js";
import type { SnapshotHandle, VolumeHandle } from "./stored.js";

/** A new snapshot, and what its capture did to the source. */
export interface SnapshotResult extends CaptureReport {
  readonly snapshot: SnapshotHandle;
}

/** A built image, ready to create sandboxes from. */
export interface ImageBuildResult {
  /** Pass it to `Image.prepared()`. */
  readonly prepared: PreparedImage;
  readonly reference: ImageReference;
  /** What the build left at the provider. Destroying a sandbox never deletes it. */
  readonly retainedResources: readonly ImageReference[];
}

/** What each kind of operation resolves with. */
export interface OperationResults {
  create: SandboxHandle<true>;
  restore: SandboxHandle<true>;
  suspend: SuspendResult;
  resume: ResumeResult;
  renew: RenewResult;
  capture: SnapshotResult;
  destroy: DestroyResult;
  exec: ExecOutput;
  "process.start": ProcessHandle<"text" | "bytes"> | TerminalHandle;
  "snapshot.delete": undefined;
  "volume.create": VolumeHandle;
  "volume.delete": undefined;
  "image.build": ImageBuildResult;
  "image.delete": undefined;
}

/** A mutation that has been sent. Waiting on it, however often, never sends it again. */
export class Operation<
  Result = unknown,
  Kind extends OperationKind = OperationKind,
> extends Stateful<OperationState> {
  readonly kind: Kind;
  /** The handle lives in this process. Save `reference` to outlast it. */
  readonly durability = "process";
  readonly #context: Context;
  readonly #actor: OperationActor<unknown>;
  #result: { value: Result } | undefined;

  /** @internal */
  constructor(context: Context, kind: Kind, actor: OperationActor<unknown>) {
    super(context, actor);
    this.kind = kind;
    this.#context = context;
    this.#actor = actor;
  }

  /** What `client.recover()` takes. It changes as the operation progresses: save the newest. */
  get reference(): RecoveryReference<Kind> {
    return this.#actor.reference as RecoveryReference<Kind>;
  }

  /** Reads once. Gives the result, or null while it is not known. Throws if the operation failed. */
  async observe(options?: SignalOptions): Promise<Result | null> {
    const raw = await this.#actor.observe(this.#context.options(signalOptions, options).signal);
    return raw === null ? null : this.#present(raw);
  }

  /** Polls until the result is known. */
  async wait(options?: WaitOptions): Promise<Result> {
    return this.#present(await this.#actor.wait(this.#context.options(waitOptions, options)));
  }

  /**
   * Lets a recovered operation send its remaining stages, such as the restart after a capture. Use
   * the newest saved reference, and call it from one process only.
   */
  async continue(options?: SignalOptions): Promise<this> {
    await this.#actor.continue(this.#context.options(signalOptions, options).signal);
    return this;
  }

  #present(raw: unknown): Result {
    this.#result ??= { value: this.#context.handles.result(this.kind, this.#actor, raw) as Result };
    return this.#result.value;
  }
}

/** With a `Kind` it also has `kind`, `continue()` and its state. Without, the least there is to mock. */
export type OperationHandle<Result = unknown, Kind extends OperationKind = never> = [Kind] extends [
  never,
]
  ? Pick<Operation<Result>, "reference" | "durability" | "observe" | "wait">
  : View<Operation<Result, Kind>>;

/** What `recover()` gives. Checking `kind` narrows the result. */
export type RecoveredOperation<Kind extends OperationKind = OperationKind> = {
  [Each in Kind]: OperationHandle<OperationResults[Each], Each>;
}[Kind];
