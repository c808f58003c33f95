import { BeachsideError } from "../contract/errors.js";
import type { ActorSummary, TransitionEvent } from "../contract/events.js";
import type { RecoveryReference } from "../contract/references.js";
import type { OperationState } from "../contract/states.js";
import { backoffMs, Deadline, pollPauseMs } from "./backoff.js";
import { UnansweredError } from "./caller.js";
import { Chart, type Observable } from "./chart.js";
import { Checkpoints } from "./checkpoints.js";
import { isInterruption, isRetryable, refusal, sanitize } from "./failures.js";
import { ignore } from "./notify.js";
import type { Evidence, Plan, Submission } from "./plan.js";
import { Progress } from "./progress.js";
import type { Runtime } from "./runtime.js";
import type { Trace } from "./tracing.js";
import { Waiters } from "./waiters.js";

/** How long a provider's reads may lag behind a request it has accepted. */
const LAG_SECONDS = 30;

export interface WaitOptions {
  readonly signal?: AbortSignal | undefined;
  readonly pollMs?: number | undefined;
}

/** Drives one mutation: sends each stage once, then reads until the evidence settles it. */
export class Operation<Result> extends Chart<OperationState> implements Observable<OperationState> {
  readonly plan: Plan<Result>;
  /** It has ended, or its time ran out. Either way it no longer holds up other calls. */
  atRest = false;
  /** The lines it holds up, which must live as long as it does. */
  readonly queues: { release(): void }[] = [];
  #trace: Trace | undefined;
  readonly #waiters = new Waiters();
  readonly #checkpoints: Checkpoints;
  readonly #progress: Progress;
  #beforeSubmit: Submission["beforeSubmit"];
  /** False for a recovered operation until `continue()`. */
  #maySend = false;
  /** Something has been accepted, or may have been. */
  #underWay = false;
  #driving = false;
  /** Callers who want one reading now, so that no read may be held open. */
  #observers = 0;
  /** The read in progress is being held open. */
  #holds = false;
  #steps = 0;
  #attempts = 0;
  #deadline = new Deadline(0);
  #silence: Deadline | undefined;
  /** Stops the pause, read or held request in progress. */
  #interrupt = new AbortController();
  #doubt: BeachsideError | undefined;
  #end: { result: Result } | { error: BeachsideError } | undefined;

  constructor(runtime: Runtime, plan: Plan<Result>, as?: Omit<Submission, "submission">) {
    super(runtime, "operation");
    this.plan = plan;
    this.#beforeSubmit = as?.beforeSubmit;
    this.atRest = as?.rehearsal ?? false;
    this.#checkpoints = new Checkpoints(runtime);
    this.#progress = new Progress(runtime.origin, plan);
  }

  get reference(): RecoveryReference {
    return this.#progress.reference(this.state !== "prepared");
  }

  summary(): ActorSummary {
    const { submission: id, kind: operation } = this.plan;
    return { kind: "operation", id, operation, resourceId: this.plan.resourceId() };
  }

  begin(): this {
    if (this.atRest) return this;
    this.#maySend = true;
    this.#enter("prepare");
    try {
      this.plan.subject?.begin(this);
    } catch (error) {
      this.#finish({ error: error as BeachsideError }, { moved: false });
    }
    void this.#drive();
    return this;
  }

  /** Picks up from a saved reference, sending nothing. */
  recover({ stage, sent }: RecoveryReference): this {
    this.#progress.resumeAt(stage);
    this.#underWay = true;
    this.#enter(sent ? "recover" : "prepare");
    this.atRest = true;
    return this;
  }

  /** Resolves once the provider has answered the first request, and rejects if it refused. */
  async dispatched(signal: AbortSignal | undefined): Promise<this> {
    await this.#until(() => this.#underWay, { signal });
    if (this.#end && "error" in this.#end && this.#end.error.effect === "none")
      throw this.#end.error;
    return this;
  }

  async wait(options: WaitOptions = {}): Promise<Result> {
    await this.#until(() => false, options);
    return this.#settled() as Result;
  }

  /** Reads once, or on past stages that have ended. Gives null while the result is not known. */
  async observe(signal?: AbortSignal): Promise<Result | null> {
    this.#observers += 1;
    try {
      // A request that is open for a waiter will bring the news as soon as there is any.
      for (let stage; stage !== this.#progress.stage && this.state !== "sending" && !this.#holds;) {
        stage = this.#progress.stage;
        const seen = this.#steps;
        await this.#until(() => this.#steps > seen, { signal });
      }
    } finally {
      this.#observers -= 1;
    }
    return this.#settled();
  }

  /** Lets a recovered operation send the stages that its reference had not reached. */
  async continue(signal: AbortSignal | undefined): Promise<void> {
    await this.observe(signal);
    this.#maySend = true;
    await this.#until(() => this.state !== "prepared" && this.state !== "sending", { signal });
    this.#settled();
  }

  async waitFor(states: readonly OperationState[], signal?: AbortSignal): Promise<OperationState> {
    await this.#until(() => states.includes(this.state), { signal });
    if (states.includes(this.state)) return this.state;
    throw refusal(
      "CONFLICT",
      `The ${this.plan.kind} ${this.state} and will never be ${states.join(" or ")}.`,
    );
  }

  protected override changed(event: TransitionEvent): void {
    this.#openTrace()?.record(event);
  }

  #openTrace(): Trace | undefined {
    const { plan, runtime } = this;
    return (this.#trace ??= runtime.traces?.start(plan.kind, plan.submission, plan.resourceId()));
  }

  #settled(): Result | null {
    if (this.#end && "error" in this.#end) throw this.#end.error;
    return this.#end ? this.#end.result : null;
  }

  /** Keeps the operation going until the condition holds or it ends. */
  async #until(isSatisfied: () => boolean, { signal, pollMs }: WaitOptions): Promise<void> {
    const isDone = (): boolean => this.isOver || isSatisfied();
    if (isDone()) return;
    try {
      await this.runtime.caller.scoped(signal, (waiting) => {
        const satisfied = this.#waiters.add(isDone, pollMs, waiting);
        // Each new wait gets the whole budget: the last one may have ended long ago.
        if (!this.#driving) this.#restartClock();
        void this.#drive();
        return satisfied;
      });
    } catch (error) {
      throw isInterruption(error) ? this.#abandoned(error as BeachsideError) : error;
    }
  }

  /** A caller has stopped waiting. If that was the last, and nothing is sent yet, nothing will be. */
  #abandoned(interruption: BeachsideError): BeachsideError {
    const alone = !this.#waiters.any;
    const unsent = alone && !this.#underWay && this.state === "prepared";
    const error = this.#progress.explain(interruption, unsent ? "none" : "unknown", this.state);
    if (unsent) this.#finish({ error });
    else if (alone) this.#setAside(error);
    if (alone && !this.#wanted) this.#interrupt.abort(interruption);
    return error;
  }

  /** Stopping between stages would strand a stopped source or a half-made sandbox. */
  get #wanted(): boolean {
    if (this.isOver || this.runtime.caller.closed) return false;
    if (this.#waiters.any) return true;
    return this.#maySend && !this.atRest && (this.state === "prepared" || !this.#progress.isAtLast);
  }

  async #drive(): Promise<void> {
    if (this.#driving) return;
    this.#driving = true;
    while (this.#wanted) {
      this.#openTrace();
      if (this.#interrupt.signal.aborted) this.#interrupt = new AbortController();
      try {
        await (this.#maySend && this.allows("submit") ? this.#submit() : this.#poll());
      } catch (thrown) {
        if (isInterruption(thrown)) continue;
        this.#fail(sanitize(thrown, this.runtime.caller.secrets()));
      }
      // The result reaches the caller anyway, so a failure to save progress is not fatal.
      if (this.#isWorthSaving) await this.#checkpoints.save(() => this.reference).catch(ignore);
      this.#steps += 1;
      this.#waiters.releaseSatisfied();
      if (this.#isOutOfTime && this.#wanted) this.#giveUp();
    }
    this.#driving = false;
    this.plan.onIdle?.();
  }

  /** One that only watches may have begun from an old reference, and must not save one that invites a resend. */
  get #isWorthSaving(): boolean {
    return (
      !this.isOver && (this.#maySend || (this.#progress.isAtLast && this.state !== "prepared"))
    );
  }

  async #submit(): Promise<void> {
    const stage = this.#progress.stage;
    const { caller, settings } = this.runtime;
    try {
      await this.#checkpoints.save(() => this.#progress.reference(true));
      await this.#beforeSubmit?.(this.#progress.reference(true));
      this.#beforeSubmit = undefined;
    } catch (error) {
      return this.#fail(error as BeachsideError);
    }
    if (caller.closed || !this.send("submit")) return;
    try {
      const evidence = await stage.send(stage.held ? this.#interrupt.signal : undefined);
      this.#weigh(evidence === "absent" ? "pending" : evidence);
    } catch (thrown) {
      const error = thrown instanceof BeachsideError ? thrown : sanitize(thrown, caller.secrets());
      if (error.effect !== "none") return this.#lose(error);
      const pauseMs = Math.max((error.retryAfterSeconds ?? 0) * 1000, backoffMs(++this.#attempts));
      const resends = isRetryable(error) && (stage.insists || settings.retryRefusals);
      if (!resends || pauseMs > this.#deadline.remainingMs) return this.#fail(error);
      this.send("refused", { error });
      await caller.sleep(pauseMs, this.#interrupt.signal);
    }
  }

  async #poll(): Promise<void> {
    const { signal } = this.#interrupt;
    const pauseMs =
      this.#attempts === 0 ? 0 : (this.#waiters.pollMs ?? pollPauseMs(this.#attempts));
    await this.runtime.caller.sleep(Math.min(pauseMs, this.#deadline.remainingMs), signal);
    if (!this.send("poll")) return;
    const asked = new Deadline(0.5);
    const { stage } = this.#progress;
    const accepted = this.state === "accepted";
    this.#holds = accepted && stage.held === true && this.#observers === 0;
    try {
      this.#weigh(await stage.observe(signal, accepted, this.#holds));
    } catch (error) {
      if (isInterruption(error) || !(error instanceof BeachsideError)) throw error;
      this.#doubt = error;
      this.#attempts += 1;
      if (!(error instanceof UnansweredError)) this.#giveUp();
      return;
    } finally {
      this.#holds = false;
    }
    // A read that the provider held open has done the pausing already.
    if (asked.passed && this.#progress.stage.held) this.#attempts = 0;
  }

  #weigh(evidence: Evidence): void {
    if (typeof evidence === "object") return this.#fail(evidence.failed);
    if (evidence === "absent") {
      this.#attempts += 1;
      const { silence } = this.#progress.stage;
      if (!silence || this.state !== "accepted") return;
      this.#silence ??= new Deadline(Math.min(LAG_SECONDS, this.#deadline.remainingMs / 2000));
      if (this.#silence.passed) this.#fail(silence());
      return;
    }
    this.#underWay = true;
    this.#doubt = this.#silence = undefined;
    if (evidence === "done") return this.#advance();
    if (this.state === "accepted") this.#attempts += 1;
    else this.#enter("pending");
  }

  #advance(): void {
    if (!this.#progress.isAtLast) {
      this.#progress.advance();
      return this.#enter("advanced");
    }
    try {
      this.#finish({ result: this.plan.result() });
    } catch (error) {
      if (!(error instanceof BeachsideError)) throw error;
      this.#finish({ error: this.#progress.explain(error, error.effect, this.state) });
    }
  }

  #enter(event: string, error?: BeachsideError): void {
    this.send(event, error && { error, reference: this.#progress.reference(true) });
    this.#restartClock();
  }

  #restartClock(): void {
    const { waitSeconds, reconcileSeconds } = this.runtime.caller.timeouts;
    const budget =
      this.state === "accepted" ? (this.#progress.stage.budgetSeconds ?? waitSeconds) : waitSeconds;
    this.#deadline = new Deadline(this.#lacksEvidence ? reconcileSeconds : budget);
    this.#attempts = 0;
  }

  get #lacksEvidence(): boolean {
    return this.state === "outcome-unknown" || (this.state === "prepared" && !this.#maySend);
  }

  get #isOutOfTime(): boolean {
    if (this.state === "prepared" && (this.#maySend || this.#attempts === 0)) return false;
    return this.#deadline.passed;
  }

  #lose(error: BeachsideError): void {
    this.#underWay = true;
    this.#doubt = error;
    this.#enter("lost", error);
    this.plan.subject?.lost({ error, reference: this.reference });
  }

  #fail(error: BeachsideError): void {
    const rescued = this.#progress.stage.rescue?.(error) ?? { failed: error };
    if (typeof rescued !== "object") return this.#weigh(rescued);
    const { effect } = rescued.failed;
    const overall = effect === "none" && !this.#progress.isAtFirst ? "partial" : effect;
    this.#finish({ error: this.#progress.explain(rescued.failed, overall, this.state) });
  }

  #finish(end: { result: Result } | { error: BeachsideError }, { moved = true } = {}): void {
    if (this.isOver) return;
    const error = "error" in end ? end.error : undefined;
    this.#end = end;
    if (moved) this.plan.subject?.rest({ error, reference: error?.reference });
    this.#rest();
    this.send(error ? "failed" : "succeeded", { error });
    this.#trace?.end(error);
    this.#waiters.releaseSatisfied();
  }

  /** Not the end: a later wait, here or in another process, may still find evidence. */
  #giveUp(): void {
    const error = this.#progress.stalled(this.state, this.#doubt);
    this.send("lost", { error, reference: error.reference });
    this.plan.subject?.rest({ error, reference: error.reference });
    this.#rest();
    this.#setAside(error);
    this.#waiters.rejectAll(error);
  }

  #rest(): void {
    this.atRest = true;
    for (const queue of this.queues) queue.release();
  }

  /** Leaves it where `recover()` on this client finds it, with whatever it still learns. */
  #setAside(error: BeachsideError): void {
    this.runtime.actors.set(`${this.plan.kind}:${this.plan.submission}`, this);
    this.#trace?.end(error);
    this.#trace = undefined;
  }
}
