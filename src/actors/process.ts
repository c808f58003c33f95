import type { Call } from "../contract/call.js";
import { BeachsideError, NoExitCodeError } from "../contract/errors.js";
import type { ActorSummary } from "../contract/events.js";
import type {
  Guest,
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
import { Deadline, HOLD_SECONDS, holdFor } from "./backoff.js";
import type { ReadOptions } from "./caller.js";
import { Chart } from "./chart.js";
import { maybeSent, refusal } from "./failures.js";
import { ignore } from "./notify.js";
import { sendControl } from "./operations/control.js";
import { programOf } from "./operations/claim.js";
import type { SandboxActor } from "./sandbox.js";
import { waitForState } from "./wait-for.js";

/** How long following a process rides out a network outage. */
const PATIENCE_SECONDS = 60;
/** A process may rightly run for days, so this only keeps a forgotten wait finite. */
const WAIT_SECONDS = 7 * 86_400;
const RETRY_MS = 2000;

const SEEN = { running: "seen.running", exited: "seen.exited", lost: "seen.failed" } as const;

/** A process or terminal. */
export class ProcessActor extends Chart<ProcessState, ResourceEvent> {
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
  static for(sandbox: SandboxActor, id: string): ProcessActor {
    const key = `process:${sandbox.id}:${id}`;
    return sandbox.runtime.actors.obtain(key, () => new ProcessActor(sandbox, id));
  }

  private constructor(
    readonly sandbox: SandboxActor,
    readonly id: string,
  ) {
    super(sandbox.runtime, "process");
    this.belongTo(sandbox);
  }

  summary(): ActorSummary {
    const { exitCode, signal, timedOut } = this.last ?? {};
    const ending = this.last?.state === "exited" && { exitCode, signal, timedOut };
    const { id, program, sandbox } = this;
    return { kind: "process", id, resourceId: sandbox.id, ...(program && { program }), ...ending };
  }

  report(status: ProcessStatus): ProcessStatus {
    if (!this.isOver) this.last = status;
    this.send(SEEN[status.state]);
    this.#followHandles();
    return this.last ?? status;
  }

  protected override orphaned(): void {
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
    this.secrets = [...new Set([...(this.secrets ?? []), ...Object.values(env)])];
  }

  /** Null when the guest has no such process. It changes no state. */
  look(
    identity: LaunchIdentity,
    hold: number,
    signal?: AbortSignal,
  ): Promise<ProcessStatus | null> {
    return this.#read(
      (port, call, attempt) => port.status(identity, holdFor(attempt, hold), call),
      { signal, patienceSeconds: hold > 0 ? PATIENCE_SECONDS : undefined },
    );
  }

  async status(holdSeconds: number, signal?: AbortSignal): Promise<ProcessStatus> {
    if (this.isOver && this.last) return this.last;
    const status = await this.look({ id: this.id }, holdSeconds, signal);
    if (status) return this.report(status);
    const message = `Sandbox ${this.sandbox.id} has no process ${this.id}. Its record may have expired.`;
    throw refusal("NOT_FOUND", message);
  }

  async page(from: LogPosition, signal?: AbortSignal, hold = HOLD_SECONDS): Promise<LogPage> {
    const page = await this.#read(
      (port, call, attempt) => port.read(this.id, from, holdFor(attempt, hold), call),
      { signal, patienceSeconds: PATIENCE_SECONDS },
    );
    this.report(page.status);
    return page;
  }

  /** The final status, which has an exit code. */
  async exit(signal: AbortSignal | undefined): Promise<ProcessStatus & { exitCode: number }> {
    const { exitCode, ...status } = await this.#outlast(signal);
    if (status.state === "running")
      throw refusal("TIMEOUT", `Process ${this.id} is still running after 7 days.`);
    const killed = `Process ${this.id} was killed at its deadline.`;
    if (status.timedOut) throw new BeachsideError("TIMEOUT", killed, { effect: "partial" });
    if (exitCode !== null) return { ...status, exitCode };
    const message = `Process ${this.id} is gone and left no exit code. Its sandbox may have been stopped.`;
    throw new NoExitCodeError(message, { effect: "unknown" });
  }

  async control(verb: string, control: ProcessControl, signal?: AbortSignal): Promise<void> {
    if (!this.send("control")) throw this.refuse(verb);
    await sendControl(this, control, signal);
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
    // One that has exited may have left children behind, unless its sandbox has stopped since.
    const keepsProcesses = this.sandbox.allows("use") || this.sandbox.state === "paused";
    if (this.send("terminate") || (this.state === "exited" && keepsProcesses))
      this.#termination = this.#terminate();
    else if (this.isOver) return;
    await caller.scoped(signal, () => this.#termination).catch(maybeSent);
  }

  mutate<T>(work: (port: ProcessPort, call: Call) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const options = { signal, secrets: this.secrets, extraSeconds: HOLD_SECONDS };
    return this.sandbox
      .mutateGuest((guest, call) => work(this.#port(guest), call), options)
      .catch((error: unknown) => (this.last ? this.#followSandbox(error) : Promise.reject(error)));
  }

  waitFor(states: readonly ProcessState[], signal?: AbortSignal): Promise<ProcessState> {
    return waitForState(this, states, {
      signal,
      seconds: WAIT_SECONDS,
      isHopeless: () => this.isOver,
      check: (checking) => this.status(HOLD_SECONDS, checking),
    });
  }

  async #terminate(): Promise<void> {
    try {
      await sendControl(this, { kind: "terminate" });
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
      if (this.sandbox.allows("use")) await this.#outlast(signal).catch(ignore);
      if (!this.isOver) await caller.sleep(RETRY_MS, signal).catch(ignore);
    }
  }

  /** Handles may have come or gone while the chart was busy with something else. */
  #followHandles(): void {
    if (this.#connections !== undefined) this.send(this.#connections > 0 ? "reopen" : "disconnect");
    // The recheck lets go of the lease after an exit that nobody was waiting for.
    if (this.#holders > 0 && !this.isOver)
      this.#releaseLease ??= this.sandbox.lease.hold(() => this.status(0));
    else {
      this.#releaseLease?.();
      this.#releaseLease = undefined;
    }
  }

  /** Waits for the end, and gives the last status even if that has not come. */
  async #outlast(signal: AbortSignal | undefined): Promise<ProcessStatus> {
    const deadline = new Deadline(WAIT_SECONDS);
    for (;;) {
      const early = new Deadline(0.05);
      const status = await this.status(HOLD_SECONDS, signal);
      if (status.state !== "running" || deadline.passed) return status;
      // A guest may answer before its hold is up, and must not be asked in a tight loop.
      await this.runtime.caller.sleep(early.remainingMs, signal);
    }
  }

  #read<T>(
    work: (port: ProcessPort, call: Call, attempt: number) => Promise<T>,
    given: ReadOptions,
  ): Promise<T> {
    const options = { extraSeconds: HOLD_SECONDS, ...given };
    return this.sandbox
      .readGuest((guest, call, attempt) => work(this.#port(guest), call, attempt), options)
      .catch((error: unknown) => this.#followSandbox(error));
  }

  /** Passes a call's failure on. If the sandbox turned out to be gone, so is the process. */
  #followSandbox(error: unknown): never {
    if (this.sandbox.isOver) this.orphaned();
    throw error;
  }

  #port({ processes }: Guest): ProcessPort {
    return this.runtime.require(processes, "processes");
  }
}
