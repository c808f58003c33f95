import { checkCapture } from "../actors/operations/capture.js";
import { checkSuspend } from "../actors/operations/transition.js";
import type { SandboxActor } from "../actors/sandbox.js";
import { waitForPort, watch } from "../actors/watch.js";
import type { ExecOutput } from "../contract/output.js";
import { parse } from "../contract/parse.js";
import type { SandboxReference } from "../contract/references.js";
import type {
  CheckResult,
  DestroyResult,
  RenewResult,
  ResumeResult,
  SandboxInfo,
  SuspendResult,
} from "../contract/reports.js";
import type { SandboxState } from "../contract/states.js";
import type { Preview } from "../contract/values.js";
import { snapshotRequest } from "./calls/create.js";
import { beginExec } from "./calls/launch.js";
import {
  beginCapture,
  beginDestroy,
  beginRenew,
  beginResume,
  beginSuspend,
} from "./calls/lifecycle.js";
import { capabilitiesOf, type SandboxCapabilities } from "./capabilities.js";
import { check } from "./check.js";
import type { Context } from "./context.js";
import { SandboxFiles } from "./files/handle.js";
import { sandboxInfo } from "./info.js";
import type { OperationHandle, SnapshotResult } from "./operation.js";
import type {
  DestroyOptions,
  ExecInput,
  ExecOptions,
  SignalOptions,
  SnapshotRequest,
  WaitOptions,
} from "./options.js";
import {
  type ProcessManager,
  processManager,
  type TerminalManager,
  terminalManager,
} from "./processes.js";
import * as schema from "./schemas.js";
import type { View } from "./stateful.js";

const portOptions = schema.signalOptions.extend({ timeoutSeconds: schema.seconds.default(60) });

/** The class of every sandbox handle, for `instanceof`. Annotate with `SandboxHandle`. */
export class Sandbox extends SandboxFiles {
  readonly provider: string;
  readonly id: string;
  readonly #context: Context;
  readonly #actor: SandboxActor;
  readonly #exclusive: boolean;

  /** @internal */
  constructor(context: Context, actor: SandboxActor, exclusive: boolean) {
    super(context, actor);
    this.provider = context.runtime.origin.provider;
    this.id = actor.id;
    this.#context = context;
    this.#actor = actor;
    this.#exclusive = exclusive;
  }

  /** Plain JSON that reopens this sandbox from any process. Save all of it. */
  get reference(): SandboxReference {
    return this.#actor.reference;
  }

  /** Long-running commands, with streams, stdin and signals. */
  get processes(): ProcessManager {
    return processManager(this.#context, this.#actor);
  }

  /** Commands on a real terminal. */
  get terminals(): TerminalManager {
    return terminalManager(this.#context, this.#actor);
  }

  /** Runs a command, once, and gives its exact output. A nonzero exit rejects unless `check` is false. */
  async exec(input: readonly string[] | ExecInput, options?: ExecOptions): Promise<ExecOutput> {
    return this.#context.completed(
      "exec",
      await beginExec(this.#context, this.#actor, { input, waits: true }, options),
    );
  }

  /** Starts a command without waiting for it to end. */
  async submitExec(
    input: readonly string[] | ExecInput,
    options?: ExecOptions,
  ): Promise<OperationHandle<ExecOutput, "exec">> {
    return this.#context.submitted(
      "exec",
      await beginExec(this.#context, this.#actor, { input, waits: false }, options),
    );
  }

  /** Reads it from the provider, without resuming or renewing it. One that is gone is `deleted`. */
  async inspect(options?: WaitOptions): Promise<SandboxInfo> {
    const { record, state } = await this.#actor.refresh(this.#signal(options));
    return { ...sandboxInfo(this.#context.runtime, this.id, record, this.#actor.secrets), state };
  }

  /** Yields its state, and then each change, also those made outside. Ends at `deleted` or an abort. */
  async *watch(options?: WaitOptions): AsyncGenerator<SandboxState> {
    yield* watch(
      this.#context.runtime,
      this.#actor,
      this.#context.options(schema.waitOptions, options),
    );
  }

  /** Sets its deadline to `forSeconds` from now, which may shorten it. Defaults to the connection's lifetime. */
  async renew(
    input?: { forSeconds?: number | undefined },
    options?: WaitOptions,
  ): Promise<RenewResult> {
    return this.#context.completed(
      "renew",
      await beginRenew(this.#context, this.#actor, input, options),
    );
  }

  /** Sends the renewal without waiting for it. */
  async submitRenew(
    input?: { forSeconds?: number | undefined },
    options?: WaitOptions,
  ): Promise<OperationHandle<RenewResult, "renew">> {
    return this.#context.submitted(
      "renew",
      await beginRenew(this.#context, this.#actor, input, options),
    );
  }

  /** Stops its compute and waits until it is `paused` (memory kept) or `archived` (disk only). */
  async suspend(options?: WaitOptions): Promise<SuspendResult> {
    return this.#context.completed(
      "suspend",
      await beginSuspend(this.#context, this.#actor, options),
    );
  }

  /** Sends the suspension without waiting for it. */
  async submitSuspend(options?: WaitOptions): Promise<OperationHandle<SuspendResult, "suspend">> {
    return this.#context.submitted(
      "suspend",
      await beginSuspend(this.#context, this.#actor, options),
    );
  }

  /** Brings a suspended sandbox back and waits until it runs. */
  async resume(options?: WaitOptions): Promise<ResumeResult> {
    return this.#context.completed(
      "resume",
      await beginResume(this.#context, this.#actor, options),
    );
  }

  /** Sends the resume without waiting for it. */
  async submitResume(options?: WaitOptions): Promise<OperationHandle<ResumeResult, "resume">> {
    return this.#context.submitted(
      "resume",
      await beginResume(this.#context, this.#actor, options),
    );
  }

  /** Captures a snapshot and waits for it. Some providers stop and restart the sandbox to do so. */
  async snapshot(request?: SnapshotRequest, options?: WaitOptions): Promise<SnapshotResult> {
    return this.#context.completed(
      "capture",
      await beginCapture(this.#context, this.#actor, request, options),
    );
  }

  /** Begins the capture without waiting for it. */
  async submitSnapshot(
    request?: SnapshotRequest,
    options?: WaitOptions,
  ): Promise<OperationHandle<SnapshotResult, "capture">> {
    return this.#context.submitted(
      "capture",
      await beginCapture(this.#context, this.#actor, request, options),
    );
  }

  /** Says whether `snapshot` would accept this request now, and changes nothing. */
  checkSnapshot(request?: SnapshotRequest, options?: SignalOptions): Promise<CheckResult> {
    return check(async () => {
      const signal = this.#signal(options);
      const { preserve } = parse(snapshotRequest, request ?? {}, "snapshot request");
      await this.#actor.refresh(signal);
      await checkCapture(this.#context.runtime, this.#actor, preserve, signal);
    });
  }

  /** Ends it for good and waits for confirmation. Its volumes and snapshots stay. Safe to repeat. */
  async destroy(options?: DestroyOptions): Promise<DestroyResult> {
    return this.#context.completed(
      "destroy",
      await beginDestroy(this.#context, this.#actor, options),
    );
  }

  /** Sends the destroy without waiting for confirmation. */
  async submitDestroy(
    options?: DestroyOptions,
  ): Promise<OperationHandle<DestroyResult, "destroy">> {
    return this.#context.submitted(
      "destroy",
      await beginDestroy(this.#context, this.#actor, options),
    );
  }

  /** How to reach a port over HTTP. It does not prove that anything listens: see `waitForPort`. */
  async preview(port: number, options?: SignalOptions): Promise<Preview> {
    const { runtime } = this.#context;
    const signal = this.#signal(options);
    parse(schema.port, port, "port");
    const { sandboxes } = runtime.session;
    const resolve = runtime.require(
      Boolean(runtime.declares.previews?.length) && sandboxes.preview?.bind(sandboxes),
      "previews",
    );
    await this.#actor.queue.drain(signal);
    const record = await this.#actor.ensure("use", signal, { fresh: true });
    return runtime.caller.read((call) => resolve(record, port, call), { signal });
  }

  /** Waits until something in the sandbox accepts connections on the port. Default 60 seconds. */
  async waitForPort(
    port: number,
    options?: SignalOptions & { timeoutSeconds?: number | undefined },
  ): Promise<void> {
    const wait = this.#context.options(portOptions, options);
    await waitForPort(this.#context.runtime, this.#actor, parse(schema.port, port, "port"), wait);
  }

  /** What the provider offers, and which calls this sandbox would accept now. */
  async capabilities(options?: SignalOptions): Promise<SandboxCapabilities> {
    const { runtime } = this.#context;
    const actor = this.#actor;
    const signal = this.#signal(options);
    await actor.refresh(signal);
    const offered = capabilitiesOf(this.provider, runtime.declares);
    const { renew, suspend } = offered.supports;
    const eligibility = {
      exec: await check(() => actor.recordFor("use")),
      renew: await check(() => runtime.require(renew, "renewing") && actor.recordFor("renew")),
      suspend: await check(() => checkSuspend(runtime, actor, signal)),
      resume: await check(() => runtime.require(suspend, "resuming") && actor.recordFor("resume")),
      snapshot: await check(() => checkCapture(runtime, actor, undefined, signal)),
    };
    return { ...offered, state: actor.state, eligibility };
  }

  /** Destroys a sandbox from an unkeyed `create` or `restore`. Any other may be shared, and is left. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#exclusive && !this.#actor.isOver)
      await this.destroy({ storage: "allow-unconfirmed" });
  }

  #signal(options: unknown): AbortSignal | undefined {
    return this.#context.options(schema.waitOptions, options).signal;
  }
}

interface SandboxView extends View<Sandbox> {}

/** One sandbox. `SandboxHandle<true>` is the class itself; the default can be implemented or mocked. */
export type SandboxHandle<Complete extends boolean = false> = Complete extends true
  ? Sandbox
  : SandboxView;
