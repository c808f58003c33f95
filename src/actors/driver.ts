import type { BeachsideError } from "../contract/errors.js";
import type { ActorSummary, TransitionEvent } from "../contract/events.js";
import type { OperationState } from "../contract/states.js";
import type { OperationEvent } from "../machines/events.js";
import { Chart } from "./chart.js";
import { isInterruption } from "./failures.js";
import type { Line, Queued } from "./line.js";
import { ignore } from "./notify.js";
import type { Plan, Sending } from "./plan.js";
import { Progress } from "./progress.js";
import type { Runtime } from "./runtime.js";
import { type News, Steps } from "./steps.js";
import type { Trace } from "./tracing.js";
import { Waiters } from "./waiters.js";

/** Checks a call once its turn has come, and plans it. */
export type Planner<Result> = (signal?: AbortSignal) => Promise<Plan<Result>>;

/** Runs one mutation's chart: carries out each step, and sends its result as the next event. */
export abstract class Driver<Result>
  extends Chart<OperationState, OperationEvent>
  implements Queued
{
  abstract readonly key: string | undefined;
  protected readonly waiters = new Waiters();
  /** Set once the operation has been planned. */
  protected progress!: Progress<Result>;
  /** The read in progress may stay open until there is news. */
  protected holds = false;
  protected stepsTaken = 0;
  protected end: News | undefined;
  readonly #lines: Line[] = [];
  #planner: Planner<Result> | undefined;
  #steps!: Steps;
  #interrupt = new AbortController();
  #isRunning = false;
  #trace: Trace | undefined;

  constructor(
    runtime: Runtime,
    plan: Plan<Result> | Planner<Result>,
    protected readonly as: Sending,
  ) {
    super(runtime, "operation");
    if (typeof plan === "function") this.#planner = plan;
    else this.#usePlan(plan);
  }

  abstract follow(signal?: AbortSignal): Promise<void>;
  abstract nudge(signal?: AbortSignal): Promise<void>;

  get plan(): Plan<Result> {
    return this.progress.plan;
  }

  get submission(): string | undefined {
    return this.#planner ? undefined : this.plan.submission;
  }

  /** Accepted a while ago with nobody waiting, so it may have ended and been undone since. */
  get isStale(): boolean {
    if (this.state !== "accepted") return false;
    return this.step === "idle" ? this.#steps.isPastLag : this.#steps.wasLeftPastLag;
  }

  summary(): ActorSummary {
    if (this.#planner) return { kind: "operation", id: "" };
    const { submission: id, kind: operation, resource, details } = this.plan;
    return { kind: "operation", id, operation, resourceId: resource.id, ...details?.() };
  }

  enter(line: Line): void {
    line.members.push(this);
    this.#lines.push(line);
  }

  /**
   * Whether to keep running. One in a line goes on without waiters until its last stage, or a
   * source could be left stopped or a sandbox half made.
   */
  protected get isWanted(): boolean {
    if (this.waiters.any || this.isNew) return true;
    return this.#lines.length > 0 && (this.state === "prepared" || !this.progress.isAtLast);
  }

  /** Takes step after step, until the chart is at rest. */
  protected async run(): Promise<void> {
    if (this.#isRunning) return;
    this.#isRunning = true;
    while (!this.isOver && !this.runtime.caller.closed) {
      if (!this.isWanted) this.send("leave");
      const step = this.#carryOut(this.#interrupt);
      if (!step) break;
      const news = await step.catch((error: BeachsideError): News | undefined => {
        if (this.isNew) return { type: "withdraw", error };
        return isInterruption(error) ? undefined : this.#steps.fail(error);
      });
      this.holds = false;
      if (news) this.take(news);
      // The result reaches the caller anyway, so a failure to save progress is not fatal.
      if (this.#isWorthSaving) await this.progress.save().catch(ignore);
      this.stepsTaken += 1;
      this.waiters.release();
    }
    this.#isRunning = false;
    if (!this.#planner && this.step !== "ready") this.plan.onIdle?.();
  }

  /** Stops the step in progress. */
  protected interrupt(reason?: BeachsideError): void {
    this.#interrupt.abort(reason);
    this.#interrupt = new AbortController();
  }

  /** Tells the chart, and then the resource that the operation moves. */
  protected take(news: News): void {
    const { type, error } = news;
    const [from, hadBegun] = [this.state, !this.isNew];
    const cause = {
      error,
      reference: type === "lost" ? this.progress.reference() : error?.reference,
    };
    if (!this.send(type, cause)) return;
    if (this.isOver) return this.#finish(news, hadBegun);
    if (type === "timeout" && error) return this.#giveUp(error);
    const isNextState = this.state !== from && (type === "pending" || type === "lost");
    if (isNextState || type === "advanced")
      this.plan.subject?.hear(type === "lost" ? type : "accepted", cause);
    if (isNextState || ["advanced", "prepare", "wait", "continue"].includes(type))
      this.#steps.restartClock(this.state, type);
    if (type === "prepare") this.#start();
  }

  /** Registers an unfinished operation, so that `recover()` on this client finds this very one. */
  protected setAside(error: BeachsideError): void {
    this.runtime.actors.set(`${this.plan.kind}:${this.plan.submission}`, this);
    this.#trace?.end(error);
    this.#trace = undefined;
  }

  protected override changed(event: TransitionEvent): void {
    this.#openTrace()?.record(event);
  }

  /** Undefined where the chart is at rest. */
  #carryOut(stop: AbortController): Promise<News | undefined> | undefined {
    // A signal is costly, and a call that was given none cannot leave before its operation begins.
    const leaving = this.isNew && this.as.signal ? stop.signal : undefined;
    switch (this.step) {
      case "queued":
        return this.#lines[0]?.drain(leaving, this).then(() => ({ type: "turn" }));
      case "checking":
        return this.#planner?.(leaving).then((plan) => {
          this.#usePlan(plan);
          return { type: this.as.rehearsal ? "withdraw" : "checked" };
        });
      case "saving":
        return this.progress.commit(this.as).then(() => ({ type: "submit" }));
      case "backingOff":
        return this.#steps.backOff(stop.signal);
      case "sending":
      case "resending":
        return this.#steps.send(stop.signal, this.step === "resending");
      case "watching":
      case "polling":
      case "reconciling": {
        this.#openTrace();
        const holds = this.step === "polling" && !this.waiters.has("observer");
        this.holds = holds && this.progress.stage.held === true;
        const repeats = this.snapshot.context.repeats === true;
        return this.#steps.look(stop.signal, this.state, { holds, repeats });
      }
      case "barring":
        return this.#steps.bar(stop.signal);
      default:
        return undefined;
    }
  }

  #usePlan(plan: Plan<Result>): void {
    this.#planner = undefined;
    this.progress = new Progress(this.runtime, plan, () => this.state !== "prepared");
    this.#steps = new Steps(this.runtime, this.progress, this.waiters);
    this.belongTo(plan.resource);
  }

  /** Tells the resource's chart that the operation begins. That chart may refuse it. */
  #start(): void {
    try {
      this.plan.subject?.begin(this);
    } catch (thrown) {
      const error = thrown as BeachsideError;
      this.send("failed", { error });
      this.#finish({ type: "failed", error }, false);
    }
  }

  #finish(news: News, hasMovedResource: boolean): void {
    this.end = news;
    this.#rest(news.error, hasMovedResource);
    this.#trace?.end(news.error);
    this.waiters.release();
  }

  /** Not the end: a later wait, here or in another process, may still find evidence. */
  #giveUp(error: BeachsideError): void {
    this.#rest(error, true);
    this.setAside(error);
    this.waiters.release(error);
  }

  #rest(error: BeachsideError | undefined, hasMovedResource: boolean): void {
    if (hasMovedResource) this.plan.subject?.rest({ error, reference: error?.reference });
    for (const { members } of this.#lines.splice(0)) members.splice(members.indexOf(this), 1);
  }

  /**
   * An operation that only watches may have begun from an old reference, and must not save one that
   * would allow a resend.
   */
  get #isWorthSaving(): boolean {
    if (!this.runtime.settings.onReference || this.isOver || this.isNew) return false;
    if (this.step === "sending" || (this.step === "saving" && this.progress.isAtFirst))
      return false;
    const sends = this.snapshot.context.sends === true;
    return sends || (this.progress.isAtLast && this.state !== "prepared");
  }

  #openTrace(): Trace | undefined {
    const { plan, runtime } = this;
    return (this.#trace ??= runtime.traces?.start(plan.kind, plan.submission, plan.resource.id));
  }
}
