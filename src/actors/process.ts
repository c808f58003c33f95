import type { Call } from "../contract/call.js";
import { BeachsideError, NoExitCodeError } from "../contract/errors.js";
import type { ActorSummary } from "../contract/events.js";
import type {
  LaunchIdentity,
  LogPage,
  LogPosition,
  ProcessControl,
  ProcessPort,
  ProcessRequest,
  ProcessStatus,
} from "../contract/guest.js";
import type { ProcessState } from "../contract/states.js";
import type { ResourceEvent } from "../machines/events.js";
import { Deadline } from "./backoff.js";
import { Chart } from "./chart.js";
import { hasCode, refusal, restate } from "./failures.js";
import { ignore } from "./notify.js";
import { sendControl } from "./operations/control.js";
import { programOf } from "./operations/launch.js";
import type { Runtime } from "./runtime.js";
import type { SandboxActor } from "./sandbox.js";
import { waitForState } from "./wait-for.js";

const HOLD_SECONDS = 20;
/** How long following a process rides out a network outage. */
const PATIENCE_SECONDS = 60;
/** A process may rightly run for days, so this only keeps a forgotten wait finite. */
const WAIT_SECONDS = 7 * 86_400;

const RETRY_MS = 2000;

const SEEN = { running: "seen.running", exited: "seen.exited", lost: "seen.failed" } as const;

/**
 * A request may have failed because it was held open too long, so a retry asks for an answer at
 * once.
 */
export function holdFor(attempt: number, seconds = HOLD_SECONDS): number {
  return attempt === 0 ? seconds : 0;
}

/** A process or terminal. */
export class ProcessActor extends Chart<ProcessState, ResourceEvent> {
  readonly sandbox: SandboxActor;
  readonly id: string;
  /** The newest status. A final one is never replaced. */
  last: ProcessStatus | undefined;
  /** Known if this client started it. */
  program: string | undefined;
  secrets: readonly string[] | undefined;
  /** Handles that have not disconnected. Undefined until the first is made. */
  #connections: number | undefined;
  #holders = 0;
  #watch: AbortController | undefined;
  #releaseLease: (() => void) | undefined;
  #termination: Promise<void> | undefined;

  /** The client's one actor for this process. */
  static for(runtime: Runtime, sandbox: SandboxActor, id: string): ProcessActor {
    return runtime.actors.obtain(
      `process:${sandbox.id}:${id}`,
      () => new ProcessActor(runtime, sandbox, id),
    );
  }

  private constructor(runtime: Runtime, sandbox: SandboxActor, id: string) {
    super(runtime, "process");
    this.sandbox = sandbox;
    this.id = id;
    sandbox.adopt(this);
  }

  summary(): ActorSummary {
    const { exitCode, signal, timedOut } = this.last ?? {};
    const ending = this.last?.state === "exited" && { exitCode, signal, timedOut };
    const { id, program } = this;
    return {
      kind: "process",
      id,
      resourceId: this.sandbox.id,
      ...(program && { program }),
      ...ending,
    };
  }

  report(status: ProcessStatus): ProcessStatus {
    if (!this.isOver) this.last = status;
    this.send(SEEN[status.state]);
    this.#followHandles();
    return this.last ?? status;
  }

  override orphaned(): void {
    if (this.isNew) return;
    if (this.last?.state === "running") this.last = { ...this.last, state: "lost" };
    this.send("seen.failed");
    this.#followHandles();
  }

  /** While someone listens, one request stays open for the exit. */
  protected override watched(isWatched: boolean): void {
    this.#watch?.abort();
    this.#watch = isWatched ? new AbortController() : undefined;
    if (this.#watch) void this.#followExit(this.#watch.signal);
  }

  /** A handle from a list is no sign of use, and so does not hold the sandbox's lease. */
  connect(holdsLease: boolean): void {
    if (holdsLease) this.#holders += 1;
    this.#connections = (this.#connections ?? 0) + 1;
    this.#followHandles();
  }

  disconnect(heldLease: boolean): void {
    if (heldLease) this.#holders -= 1;
    this.#connections = (this.#connections ?? 1) - 1;
    this.#followHandles();
  }

  /** Notes what a start by this client gave it. */
  describe({ command, env }: ProcessRequest): void {
    this.program = programOf(command);
    this.secrets = Object.values(env);
  }

  /** Null when the guest has no such process. It changes no state. */
  look(
    identity: LaunchIdentity,
    holdSeconds: number,
    signal: AbortSignal | undefined,
  ): Promise<ProcessStatus | null> {
    return this.#read(
      (port, call, attempt) => port.status(identity, holdFor(attempt, holdSeconds), call),
      signal,
      holdSeconds > 0 ? PATIENCE_SECONDS : undefined,
    );
  }

  async status(holdSeconds: number, signal: AbortSignal | undefined): Promise<ProcessStatus> {
    if (this.isOver && this.last) return this.last;
    const status = await this.look({ id: this.id }, holdSeconds, signal);
    if (status) return this.report(status);
    throw refusal(
      "NOT_FOUND",
      `Sandbox ${this.sandbox.id} has no process ${this.id}. Its record may have expired.`,
    );
  }

  async page(
    from: LogPosition,
    signal: AbortSignal | undefined,
    holdSeconds = HOLD_SECONDS,
  ): Promise<LogPage> {
    const page = await this.#read(
      (port, call, attempt) => port.read(this.id, from, holdFor(attempt, holdSeconds), call),
      signal,
      PATIENCE_SECONDS,
    );
    this.report(page.status);
    return page;
  }

  /** The final status, which has an exit code. */
  async exit(signal: AbortSignal | undefined): Promise<ProcessStatus & { exitCode: number }> {
    const { exitCode, ...status } = await this.#outlast(WAIT_SECONDS, signal);
    if (status.state === "running")
      throw refusal("TIMEOUT", `Process ${this.id} is still running after 7 days.`);
    if (status.timedOut) {
      throw new BeachsideError("TIMEOUT", `Process ${this.id} was killed at its deadline.`, {
        effect: "partial",
      });
    }
    if (exitCode !== null) return { ...status, exitCode };
    const message = `Process ${this.id} is gone and left no exit code. Its sandbox may have been stopped.`;
    throw new NoExitCodeError(message, { effect: "unknown" });
  }

  async control(
    verb: string,
    control: ProcessControl,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    if (!this.send("control")) throw this.refuse(verb);
    await sendControl(this.runtime, this, control, signal);
  }

  refuse(verb: string, state = this.state): BeachsideError {
    const fix = state === "disconnected" ? " Reopen it from its reference first." : "";
    return refusal("CONFLICT", `Cannot ${verb} process ${this.id}: it is ${state}.${fix}`);
  }

  /** Concurrent calls share one attempt, which goes on if their waits are aborted. */
  async terminate(signal: AbortSignal | undefined): Promise<void> {
    const { caller } = this.runtime;
    caller.throwIfInterrupted(signal);
    if (this.state === "outcome-unknown") await this.status(0, signal);
    if (this.send("terminate")) this.#termination = this.#terminate();
    // One that has exited may have left children behind, unless its sandbox has stopped since.
    else if (
      this.state === "exited" &&
      (this.sandbox.allows("use") || this.sandbox.state === "paused")
    )
      this.#termination = this.#terminate();
    else if (this.isOver) return;
    await caller
      .scoped(signal, () => this.#termination)
      .catch((error: unknown) => {
        throw hasCode(error, "WAIT_ABORTED", "CLIENT_CLOSED")
          ? restate(error, { effect: "unknown" })
          : error;
      });
  }

  mutate<T>(
    work: (port: ProcessPort, call: Call) => Promise<T>,
    signal: AbortSignal | undefined,
    secrets?: readonly string[],
  ): Promise<T> {
    return this.sandbox
      .mutateGuest(({ processes }, call) => work(this.#port(processes), call), {
        signal,
        secrets,
        extraSeconds: HOLD_SECONDS,
      })
      .catch((error: unknown) => (this.last ? this.#followSandbox(error) : Promise.reject(error)));
  }

  waitFor(states: readonly ProcessState[], signal?: AbortSignal): Promise<ProcessState> {
    return waitForState(this.runtime, this, states, {
      signal,
      seconds: WAIT_SECONDS,
      isHopeless: () => this.isOver,
      check: (checking) => this.status(HOLD_SECONDS, checking),
    });
  }

  async #terminate(): Promise<void> {
    try {
      await sendControl(this.runtime, this, { kind: "terminate" }, undefined);
    } catch (thrown) {
      if (this.sandbox.isOver) return;
      const error = thrown as BeachsideError;
      this.send(error.effect === "none" ? "refused" : "lost", { error });
      this.#followHandles();
      throw error;
    }
  }

  async #followExit(signal: AbortSignal): Promise<void> {
    const { caller } = this.runtime;
    while (!this.isOver && !signal.aborted && !caller.closed) {
      // A suspended sandbox is left alone, and asked again once this client has seen it run.
      if (this.sandbox.allows("use")) await this.#outlast(WAIT_SECONDS, signal).catch(ignore);
      if (!this.isOver) await caller.sleep(RETRY_MS, signal).catch(ignore);
    }
  }

  /** Handles may have come or gone while the chart was busy with something else. */
  #followHandles(): void {
    if (this.#connections !== undefined) this.send(this.#connections > 0 ? "reopen" : "disconnect");
    // The recheck lets go of the lease after an exit that nobody was waiting for.
    if (this.#holders > 0 && !this.isOver)
      this.#releaseLease ??= this.sandbox.lease.hold(() => this.status(0, undefined));
    else {
      this.#releaseLease?.();
      this.#releaseLease = undefined;
    }
  }

  /** Waits for the end, and gives the last status even if that has not come. */
  async #outlast(seconds: number, signal: AbortSignal | undefined): Promise<ProcessStatus> {
    const deadline = new Deadline(seconds);
    for (;;) {
      const early = new Deadline(0.05);
      const status = await this.status(
        Math.min(HOLD_SECONDS, Math.ceil(deadline.remainingMs / 1000)),
        signal,
      );
      if (status.state !== "running" || deadline.passed) return status;
      // A guest may answer before its hold is up, and must not be asked in a tight loop.
      await this.runtime.caller.sleep(early.remainingMs, signal);
    }
  }

  async #read<T>(
    work: (port: ProcessPort, call: Call, attempt: number) => Promise<T>,
    signal: AbortSignal | undefined,
    patienceSeconds: number | undefined,
  ): Promise<T> {
    try {
      const options = { signal, patienceSeconds, extraSeconds: HOLD_SECONDS };
      return await this.sandbox.readGuest(
        ({ processes }, call, attempt) => work(this.#port(processes), call, attempt),
        options,
      );
    } catch (error) {
      return this.#followSandbox(error);
    }
  }

  /** Passes a call's failure on. If the sandbox turned out to be gone, so is the process. */
  #followSandbox(error: unknown): never {
    if (this.sandbox.isOver) this.orphaned();
    throw error;
  }

  #port(port: ProcessPort | undefined): ProcessPort {
    return this.runtime.require(port, "processes");
  }
}
