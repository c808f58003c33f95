import type { BeachsideError } from "../contract/errors.js";
import type { ActorSummary, TransitionEvent } from "../contract/events.js";
import type { RecoveryReference } from "../contract/references.js";
import type { OperationState } from "../contract/states.js";
import type { OperationEvent } from "../machines/operation.js";
import { Chart } from "./chart.js";
import { isInterruption, refusal } from "./failures.js";
import type { Line, Queued } from "./line.js";
import { ignore } from "./notify.js";
import type { Plan, Submission } from "./plan.js";
import { Progress } from "./progress.js";
import type { Runtime } from "./runtime.js";
import { type News, Steps } from "./steps.js";
import type { Trace } from "./tracing.js";
import { type Waiter, Waiters } from "./waiters.js";

export interface WaitOptions {
  readonly signal?: AbortSignal | undefined;
  readonly pollMs?: number | undefined;
}

/** Checks a call once its turn has come, and plans it. */
type Planner<Result> = (signal: AbortSignal) => Promise<Plan<Result>>;

interface Arrival extends Omit<Submission, "submission"> {
  /** Equal for equal calls. */
  readonly key?: string;
  /** Its result is of one moment, so an equal call that has already begun cannot serve. */
  readonly momentary?: boolean;
}

/** Runs one mutation's chart: carries out each step that it names, and tells it what came of that. */
export class Operation<Result> extends Chart<OperationState, OperationEvent> implements Queued {
  readonly key: string | undefined;
  readonly #waiters = new Waiters();
  readonly #as: Arrival;
  #lines: Line[] = [];
  #planner: Planner<Result> | undefined;
  #progress!: Progress<Result>;
  #steps!: Steps;
  #trace: Trace | undefined;
  /** Stops the step in progress. Undefined between runs. */
  #interrupt: AbortController | undefined;
  /** The read in progress may stay open until there is news. */
  #holds = false;
  #stepsTaken = 0;
  #end: News | undefined;

  /** Resolves once the call has had its turn and its checks. One equal to the last in line shares its request. */
  static async inLine<Result>(
    runtime: Runtime,
    line: Line,
    arrival: Arrival,
    signal: AbortSignal | undefined,
    planner: Planner<Result>,
  ): Promise<Operation<Result>> {
    runtime.caller.throwIfInterrupted(signal);
    const last = line.members.at(-1);
    const key = keyOf(arrival);
    const shares = key !== undefined && last?.key === key && (last.isNew || !arrival.momentary);
    const operation = shares
      ? (last as Operation<Result>)
      : new Operation(runtime, planner, arrival);
    if (operation.send("queue")) operation.enter(line);
    const isChecked = (): boolean => !operation.isNew || operation.step === "ready";
    await operation.#until("caller", isChecked, { signal });
    if (operation.isNew) operation.#settled();
    return operation;
  }

  constructor(runtime: Runtime, plan: Plan<Result> | Planner<Result>, as: Arrival = {}) {
    super(runtime, "operation");
    this.#as = as;
    this.key = keyOf(as);
    if (typeof plan === "function") this.#planner = plan;
    else this.#adopt(plan);
  }

  get plan(): Plan<Result> {
    return this.#progress.plan;
  }

  get submission(): string | undefined {
    return this.#planner ? undefined : this.plan.submission;
  }

  get reference(): RecoveryReference {
    return this.#progress.reference();
  }

  summary(): ActorSummary {
    if (this.#planner) return { kind: "operation", id: "" };
    const { submission: id, kind: operation, details } = this.plan;
    return { kind: "operation", id, operation, resourceId: this.plan.resourceId(), ...details?.() };
  }

  enter(line: Line): void {
    line.members.push(this);
    this.#lines.push(line);
  }

  begin(): this {
    if (this.#as.rehearsal) return this;
    this.#take({ type: "prepare" });
    void this.#run();
    return this;
  }

  /** Picks up from a saved reference, sending nothing. */
  recover({ stage, sent }: RecoveryReference): this {
    this.#progress.resumeAt(stage);
    this.#take({ type: sent ? "recover" : "recover.unsent" });
    return this;
  }

  /** Resolves once the first request is answered, or can be sent no more. Rejects if it was refused. */
  async dispatched(signal: AbortSignal | undefined): Promise<this> {
    const isOut = (): boolean =>
      this.state === "accepted" ||
      !this.#progress.isAtFirst ||
      (this.state === "outcome-unknown" && !this.isNew && !this.#progress.stage.repeatable);
    await this.#until("caller", isOut, { signal }).catch(
      (error: unknown) => isInterruption(error) && Promise.reject(error),
    );
    if (this.#end?.error?.effect === "none") throw this.#end.error;
    return this;
  }

  async wait(options: WaitOptions = {}): Promise<Result> {
    await this.#until("caller", () => false, options);
    return this.#settled() as Result;
  }

  /** Reads once, or on past stages that have ended. Gives null while the result is not known. */
  async observe(signal?: AbortSignal): Promise<Result | null> {
    // While a request is open it will bring the news, and `onReference` may be the one asking.
    const isBusy = (): boolean =>
      this.#holds || this.step.endsWith("sending") || this.#progress.isSaving;
    for (let stage; stage !== this.#progress.stage && !isBusy();) {
      stage = this.#progress.stage;
      const taken = this.#stepsTaken;
      await this.#until("observer", () => this.#stepsTaken > taken, { signal });
    }
    return this.#settled();
  }

  async nudge(signal?: AbortSignal): Promise<void> {
    if (this.allows("wait")) await this.observe(signal).catch(ignore);
  }

  async follow(signal: AbortSignal | undefined): Promise<void> {
    await this.#until("follower", () => false, { signal }).catch(ignore);
    this.runtime.caller.throwIfInterrupted(signal);
  }

  /** Lets a recovered operation send the stages that left no trace. */
  async continue(signal: AbortSignal | undefined): Promise<void> {
    await this.observe(signal);
    this.send("continue");
    await this.#until("caller", () => !["prepared", "sending"].includes(this.state), { signal });
    this.#settled();
  }

  async waitFor(states: readonly OperationState[], signal?: AbortSignal): Promise<OperationState> {
    await this.#until("caller", () => states.includes(this.state), { signal });
    if (states.includes(this.state)) return this.state;
    const wanted = states.join(" or ");
    throw refusal("CONFLICT", `The ${this.plan.kind} ${this.state} and will never be ${wanted}.`);
  }

  /** Its sandbox has ended, so a read now will say how that left it. */
  override orphaned(): void {
    if (this.#holds) this.#interrupt?.abort();
    void this.nudge();
  }

  protected override changed(event: TransitionEvent): void {
    this.#openTrace()?.record(event);
  }

  #adopt(plan: Plan<Result>): void {
    this.#planner = undefined;
    this.#progress = new Progress(this.runtime, plan, () => this.state !== "prepared");
    this.#steps = new Steps(this.runtime, this.#progress, this.#waiters);
    this.runtime.actors.get(`sandbox:${plan.token.sandbox}`)?.adopt(this);
  }

  #openTrace(): Trace | undefined {
    const { plan, runtime } = this;
    return (this.#trace ??= runtime.traces?.start(plan.kind, plan.submission, plan.resourceId()));
  }

  #settled(): Result | null {
    if (this.#end?.error) throw this.#end.error;
    return this.#end ? (this.#end.result as Result) : null;
  }

  /** Keeps the operation going until the condition holds or it ends. */
  async #until(role: Waiter["role"], holds: () => boolean, options: WaitOptions): Promise<void> {
    const isSatisfied = (): boolean => this.isOver || holds();
    if (isSatisfied()) return;
    try {
      await this.runtime.caller.scoped(options.signal, (waiting) => {
        const satisfied = this.#waiters.add({ role, isSatisfied, pollMs: options.pollMs }, waiting);
        if (role === "caller" && this.step === "ready") this.#take({ type: "prepare" });
        if (this.allows("wait")) this.#take({ type: "wait" });
        void this.#run();
        return satisfied;
      });
    } catch (error) {
      throw isInterruption(error) ? this.#left(role, error as BeachsideError) : error;
    }
  }

  /** Someone has stopped waiting. If the last caller has, and nothing is sent yet, nothing will be. */
  #left(role: Waiter["role"], interruption: BeachsideError): BeachsideError {
    const isAbandoned = role === "caller" && !this.#waiters.has("caller");
    const isUnsent = this.isNew || (this.state === "prepared" && this.allows("abandon"));
    const effect = isAbandoned && isUnsent ? "none" : "unknown";
    const error = this.isNew ? interruption : this.#progress.explain(interruption, effect);
    if (isAbandoned && isUnsent) this.#take({ type: "abandon", error });
    else if (isAbandoned) this.#setAside(error).send("abandon");
    if (this.isOver || !(this.isNew || this.#isWanted)) this.#interrupt?.abort(interruption);
    if (this.isOver && !this.#planner) this.plan.onIdle?.();
    return error;
  }

  /** Stopping between stages would strand a stopped source or a half-made sandbox. */
  get #isWanted(): boolean {
    if (this.#waiters.any) return true;
    return this.#lines.length > 0 && (this.state === "prepared" || !this.#progress.isAtLast);
  }

  async #run(): Promise<void> {
    if (this.#interrupt) return;
    while (!this.isOver && !this.runtime.caller.closed) {
      if (!this.isNew && !this.#isWanted) this.send("leave");
      if (!this.#interrupt || this.#interrupt.signal.aborted)
        this.#interrupt = new AbortController();
      const step = this.#carryOut(this.#interrupt.signal);
      if (!step) break;
      const news = await step.catch((error: BeachsideError): News | undefined => {
        if (this.isNew) return { type: "withdraw", error };
        return isInterruption(error) ? undefined : this.#steps.fail(error);
      });
      this.#holds = false;
      if (news) this.#take(news);
      // The result reaches the caller anyway, so a failure to save progress is not fatal.
      if (this.#isWorthSaving) await this.#progress.save().catch(ignore);
      this.#stepsTaken += 1;
      this.#waiters.release();
    }
    this.#interrupt = undefined;
    if (!this.#planner && this.step !== "ready") this.plan.onIdle?.();
  }

  /** Undefined where the chart is at rest. */
  #carryOut(signal: AbortSignal): Promise<News | undefined> | undefined {
    switch (this.step) {
      case "queued":
        return this.#lines[0]?.drain(signal, this).then(() => ({ type: "turn" }));
      case "checking":
        return this.#planner?.(signal).then((plan) => {
          this.#adopt(plan);
          return { type: this.#as.rehearsal ? "withdraw" : "checked" };
        });
      case "saving":
        return this.#progress.commit(this.#as).then(() => ({ type: "submit" }));
      case "backingOff":
        return this.#steps.backOff(signal);
      case "sending":
      case "resending":
        return this.#steps.send(signal, this.step === "resending");
      case "watching":
      case "polling":
      case "reconciling": {
        this.#openTrace();
        const holds = this.step === "polling" && !this.#waiters.has("observer");
        this.#holds = holds && this.#progress.stage.held === true;
        return this.#steps.look(signal, this.state, { holds, repeats: this.#may("repeats") });
      }
      case "barring":
        return this.#steps.bar(signal);
      default:
        return undefined;
    }
  }

  /** Tells the resource and then the chart, and sees to what the chart's new state implies. */
  #take(news: News): void {
    const { type, error } = news;
    if (!this.allows(type) || (type === "submit" && this.runtime.caller.closed)) return;
    const subject = this.isNew ? undefined : this.plan.subject;
    const from = this.state;
    const ends = ["succeeded", "failed", "barred", "abandon", "withdraw"].includes(type);
    const cause = { error, reference: error?.reference };
    if (ends) this.#end = news;
    if (ends || type === "timeout") this.#rest(subject, cause);
    if (type === "lost" && from === "sending") cause.reference = this.reference;
    this.send(type, cause);
    if (ends) {
      this.#trace?.end(error);
      this.#waiters.release();
    } else if (type === "timeout" && error) this.#setAside(error).#waiters.release(error);
    else if (type === "prepare") this.#start();
    else if (type === "pending" || type === "advanced" || (type === "lost" && from === "sending"))
      subject?.hear(type === "lost" ? type : "accepted", cause);
    const hasMoved = this.state !== from && (type === "pending" || type === "lost");
    if (hasMoved || ["prepare", "advanced", "wait"].includes(type))
      this.#steps.restartClock(this.state, type);
  }

  #start(): void {
    try {
      this.plan.subject?.begin(this);
    } catch (thrown) {
      const error = thrown as BeachsideError;
      this.#end = { type: "failed", error };
      this.#rest(undefined, {});
      this.send("failed", { error });
      this.#trace?.end(error);
    }
  }

  /** It has ended, or its time has run out. Either way it no longer holds up other calls. */
  #rest(subject: Plan<Result>["subject"], cause: { error?: BeachsideError | undefined }): void {
    subject?.rest(cause);
    for (const { members } of this.#lines.splice(0)) members.splice(members.indexOf(this), 1);
  }

  /** One that only watches may have begun from an old reference, and must not save one that invites a resend. */
  get #isWorthSaving(): boolean {
    if (!this.runtime.settings.onReference || this.isOver || this.isNew) return false;
    if (this.step === "sending" || (this.step === "saving" && this.#progress.isAtFirst))
      return false;
    return this.#may("sends") || (this.#progress.isAtLast && this.state !== "prepared");
  }

  #may(right: "sends" | "repeats"): boolean {
    return this.snapshot.context[right] === true;
  }

  /** Leaves it where `recover()` on this client finds it, with whatever it still learns. */
  #setAside(error: BeachsideError): this {
    this.runtime.actors.set(`${this.plan.kind}:${this.plan.submission}`, this);
    this.#trace?.end(error);
    this.#trace = undefined;
    return this;
  }
}

/** A prepared attempt has its own identity and its own veto, and its rehearsal sends nothing. */
function keyOf({ key, rehearsal, beforeSubmit }: Arrival): string | undefined {
  return rehearsal || beforeSubmit ? undefined : key;
}
