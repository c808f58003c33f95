import { type Captured, checkCapture } from "../../actors/operations/capture.js";
import type { Created } from "../../actors/operations/create.js";
import { checkSuspend } from "../../actors/operations/transition.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { watch } from "../../actors/watch.js";
import type { ExecOutput } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import type { SandboxReference } from "../../contract/references.js";
import type {
  CaptureReport,
  CheckResult,
  DestroyResult,
  RenewResult,
  ResumeResult,
  SandboxInfo,
  SuspendResult,
} from "../../contract/reports.js";
import type { SandboxState } from "../../contract/states.js";
import type { Preview } from "../../contract/values.js";
import type { SandboxMetrics } from "../../contract/workspace.js";
import { capabilitiesOf, type SandboxCapabilities } from "../capabilities.js";
import { check } from "../check.js";
import { beginExec, type ExecInput, type ExecOptions, presentOutput } from "../command/exec.js";
import { SandboxFiles } from "../files/handle.js";
import { completed, submitted } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import {
  optionsOf,
  signalOptions,
  type SignalOptions,
  waitOf,
  type WaitOptions,
} from "../options.js";
import {
  type ProcessManager,
  processManager,
  type TerminalManager,
  terminalManager,
} from "../process/manager.js";
import { type PortOptions, waitForPort } from "../process/wait-for-port.js";
import * as schema from "../schemas.js";
import { type InterpreterManager, interpreterManager } from "../session/interpreter.js";
import { type ShellManager, shellManager } from "../session/shell.js";
import {
  beginCapture,
  checkLabels,
  snapshotRequest,
  type SnapshotRequest,
} from "../snapshot/capture.js";
import { Snapshot } from "../snapshot/handle.js";
import type { View } from "../stateful.js";
import { dispose } from "./dispose.js";
import { beginFork, type ForkInput } from "./fan-out.js";
import { type ForwardOptions, forwardPort, type PortForward } from "./forward.js";
import { sandboxInfo } from "./info.js";
import {
  beginDestroy,
  beginRenew,
  beginResume,
  beginSuspend,
  type DestroyOptions,
} from "./lifecycle.js";

export class Sandbox extends SandboxFiles {
  readonly provider: string;
  readonly id: string;
  readonly #actor: SandboxActor;
  readonly #exclusive: boolean;

  /** @internal */
  constructor(actor: SandboxActor, exclusive: boolean) {
    super(actor);
    this.provider = actor.runtime.origin.provider;
    this.id = actor.id;
    this.#actor = actor;
    this.#exclusive = exclusive;
  }

  /** Plain JSON that reopens this sandbox from any process. Save all of it. */
  get reference(): SandboxReference {
    return this.#actor.reference;
  }

  /** Long-running commands, with streams, stdin and signals. */
  get processes(): ProcessManager {
    return processManager(this.#actor);
  }

  /** Commands on a real terminal. */
  get terminals(): TerminalManager {
    return terminalManager(this.#actor);
  }

  /** Shells that keep their directory, variables and functions. */
  get shells(): ShellManager {
    return shellManager(this.#actor);
  }

  /** Python interpreters that keep their variables. */
  get interpreters(): InterpreterManager {
    return interpreterManager(this.#actor);
  }

  /** Runs a command, once, and gives its exact output. A nonzero exit rejects unless `check` is false. */
  exec(input: string | readonly string[] | ExecInput, options?: ExecOptions): Promise<ExecOutput> {
    return completed(beginExec(this.#actor, { input, waits: true }, options), presentOutput);
  }

  /** Starts a command without waiting for it to end. */
  submitExec(
    input: string | readonly string[] | ExecInput,
    options?: ExecOptions,
  ): Promise<OperationHandle<ExecOutput, "exec">> {
    return submitted(beginExec(this.#actor, { input, waits: false }, options), presentOutput);
  }

  /** Reads it from the provider, without resuming or renewing it. One that is gone is `deleted`. */
  async inspect(options?: WaitOptions): Promise<SandboxInfo> {
    const { record, state } = await this.#actor.refresh(this.#signal(options));
    return { ...sandboxInfo(this.#actor.runtime, this.id, record, this.#actor.secrets), state };
  }

  /** Yields its state, and then each change, also those made outside. Ends at `deleted` or an abort. */
  async *watch(options?: WaitOptions): AsyncGenerator<SandboxState> {
    yield* watch(this.#actor, waitOf(this.#actor.runtime, options));
  }

  /**
   * Sets its deadline to exactly `forSeconds` from now. Without `forSeconds`, it extends the lease
   * or lifetime and never shortens it.
   */
  renew(input?: { forSeconds?: number | undefined }, options?: WaitOptions): Promise<RenewResult> {
    return completed(beginRenew(this.#actor, input, options));
  }

  /** Sends the renewal without waiting for it. */
  submitRenew(
    input?: { forSeconds?: number | undefined },
    options?: WaitOptions,
  ): Promise<OperationHandle<RenewResult, "renew">> {
    return submitted(beginRenew(this.#actor, input, options));
  }

  /** Stops its compute and waits until it is `paused` (memory kept) or `archived` (disk only). */
  suspend(options?: WaitOptions): Promise<SuspendResult> {
    return completed(beginSuspend(this.#actor, options));
  }

  /** Sends the suspension without waiting for it. */
  submitSuspend(options?: WaitOptions): Promise<OperationHandle<SuspendResult, "suspend">> {
    return submitted(beginSuspend(this.#actor, options));
  }

  /** Brings a suspended sandbox back and waits until it runs. */
  resume(options?: WaitOptions): Promise<ResumeResult> {
    return completed(beginResume(this.#actor, options));
  }

  /** Sends the resume without waiting for it. */
  submitResume(options?: WaitOptions): Promise<OperationHandle<ResumeResult, "resume">> {
    return submitted(beginResume(this.#actor, options));
  }

  /** Captures a snapshot and waits for it. Some providers stop and restart the sandbox to do so. */
  async snapshot(request?: SnapshotRequest, options?: WaitOptions): Promise<SnapshotResult> {
    const capture = await beginCapture(this.#actor, request, options);
    return this.#actor.lease.during(completed(capture, presentCapture));
  }

  /** Begins the capture without waiting for it. */
  submitSnapshot(
    request?: SnapshotRequest,
    options?: WaitOptions,
  ): Promise<OperationHandle<SnapshotResult, "capture">> {
    return submitted(beginCapture(this.#actor, request, options), presentCapture);
  }

  /**
   * Makes independent copies that hold every write made before the call: all of them, or none. It
   * takes a snapshot, which it then deletes, so some providers stop and restart this sandbox.
   */
  async fork(input?: ForkInput, options?: SignalOptions): Promise<ForkResult> {
    const { forks, ...report } = await beginFork(this.#actor, input, options);
    const boxes = forks.map((sandbox) => new Sandbox(sandbox, true));
    return Object.assign(boxes, report);
  }

  /** Says whether `snapshot` would accept this request now, and changes nothing. */
  checkSnapshot(request?: SnapshotRequest, options?: SignalOptions): Promise<CheckResult> {
    return check(async () => {
      const signal = this.#signal(options);
      const { preserve, labels } = parse(snapshotRequest, request ?? {}, "snapshot request");
      checkLabels(this.#actor.runtime, labels);
      await this.#actor.catchUp(signal);
      await checkCapture(this.#actor, preserve, signal);
    });
  }

  /** Ends it for good and waits for confirmation. Its volumes and snapshots stay. Safe to repeat. */
  destroy(options?: DestroyOptions): Promise<DestroyResult> {
    return completed(beginDestroy(this.#actor, options));
  }

  /** Sends the destroy without waiting for confirmation. */
  submitDestroy(options?: DestroyOptions): Promise<OperationHandle<DestroyResult, "destroy">> {
    return submitted(beginDestroy(this.#actor, options));
  }

  /** How to reach a port over HTTP. It does not prove that anything listens: see `waitForPort`. */
  async preview(port: number, options?: SignalOptions): Promise<Preview> {
    const { runtime } = this.#actor;
    const signal = this.#signal(options);
    parse(schema.port, port, "port");
    const { sandboxes } = runtime.session;
    runtime.require(runtime.declares.previews?.length, "previews");
    const resolve = runtime.require(sandboxes.preview?.bind(sandboxes), "previews");
    await this.#actor.queue.drain(signal);
    const record = await this.#actor.ensure("use", signal, true);
    this.#actor.lease.touch();
    return this.#actor.read((call) => resolve(record, port, call), signal);
  }

  /** Opens a port on this machine's loopback that carries any TCP to a port in the sandbox. */
  forwardPort(port: number, options?: ForwardOptions): Promise<PortForward> {
    return forwardPort(this.#actor, port, options);
  }

  /** The CPU, memory and disk in use. It takes a quarter of a second, to measure the CPU. */
  async metrics(options?: SignalOptions): Promise<SandboxMetrics> {
    const { runtime } = this.#actor;
    return this.#actor.readGuest(
      (guest, call) => runtime.require(guest.metrics?.bind(guest), "metrics")(call),
      optionsOf(this.#actor.runtime, signalOptions, options),
    );
  }

  /** Waits until something in the sandbox accepts connections on the port. Default 60 seconds. */
  waitForPort(port: number, options?: PortOptions): Promise<void> {
    return waitForPort(this.#actor, port, options);
  }

  /** What the provider offers, and which calls this sandbox would accept now. */
  async capabilities(options?: SignalOptions): Promise<SandboxCapabilities> {
    const { runtime } = this.#actor;
    const actor = this.#actor;
    const signal = this.#signal(options);
    await actor.catchUp(signal);
    const offered = capabilitiesOf(runtime.origin, runtime.declares);
    const { renew, suspend } = offered.supports;
    const eligibility = {
      exec: await check(() => actor.recordFor("use")),
      renew: await check(() => runtime.require(renew, "renewing") && actor.recordFor("renew")),
      suspend: await check(() => checkSuspend(actor, signal)),
      resume: await check(() => runtime.require(suspend, "resuming") && actor.recordFor("resume")),
      snapshot: await check(() => checkCapture(actor, undefined, signal)),
    };
    return { ...offered, state: actor.state, eligibility };
  }

  /**
   * Destroys a sandbox from an unkeyed `create` or `restore`, a fork or a pool. Any other may be
   * shared, and is left.
   */
  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#exclusive || this.#actor.step === "confirmed") return;
    this.#signal(undefined);
    await dispose(this.#actor);
  }

  #signal(options: unknown): AbortSignal | undefined {
    return waitOf(this.#actor.runtime, options).signal;
  }
}

/** One sandbox. */
export interface SandboxHandle extends View<Sandbox> {}

/** A saved disk, and perhaps memory. It outlives the sandbox it came from. */
export interface SnapshotHandle extends View<Snapshot<SandboxHandle>> {}

/** A new snapshot, and what its capture did to the source. */
export interface SnapshotResult extends CaptureReport {
  readonly snapshot: SnapshotHandle;
}

/** The forks. `capture.preserve` says whether they kept the source's memory. */
export interface ForkResult extends Array<SandboxHandle>, CaptureReport {}

export const presentSandbox = ({ sandbox, exclusive }: Created): SandboxHandle =>
  new Sandbox(sandbox, exclusive);

export const presentSnapshot = (actor: Captured["snapshot"]): SnapshotHandle =>
  new Snapshot(actor, presentSandbox);

export function presentCapture({ snapshot, ...report }: Captured): SnapshotResult {
  return { snapshot: presentSnapshot(snapshot), ...report };
}
