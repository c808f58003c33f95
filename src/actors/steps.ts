// The requests that an operation's chart calls for. Each step says what came of it, as an event.
import { BeachsideError } from "../contract/errors.js";
import type { OperationState } from "../contract/states.js";
import type { OperationEvent } from "../machines/events.js";
import { backoffMs, Deadline, pollPauseMs } from "./backoff.js";
import {
  hasCode,
  isInterruption,
  isRetryable,
  refusal,
  sanitize,
  UnansweredError,
} from "./failures.js";
import type { Evidence } from "./plan.js";
import type { Progress } from "./progress.js";
import type { Runtime } from "./runtime.js";
import type { Waiters } from "./waiters.js";

/** How long a provider's reads may lag behind a request it has accepted. */
const LAG_SECONDS = 30;
/** How long to wait for a request in flight to show, where giving up early costs little. */
const GRACE_SECONDS = 2;

export interface News {
  readonly type: OperationEvent;
  readonly error?: BeachsideError | undefined;
  readonly result?: unknown;
}

export class Steps {
  /** The present wait began when `isPastLag` already held. */
  wasLeftPastLag = false;
  /** The last thing that went wrong. */
  #doubt: BeachsideError | undefined;
  /** Set on entering a state that reads. */
  #deadline!: Deadline;
  #startedAt = 0;
  /** Since when reads have failed, or have shown no trace. */
  #blindSince: number | undefined;
  #attempts = 0;
  /** A wait reads once, however small its budget. */
  #owesRead = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly progress: Progress,
    private readonly waiters: Waiters,
  ) {}

  /** The present state has lasted longer than a provider's reads may lag. */
  get isPastLag(): boolean {
    return this.#seconds > LAG_SECONDS;
  }

  /** Gives the state its whole budget. */
  restartClock(state: OperationState, cause: OperationEvent): void {
    const { waitSeconds, reconcileSeconds } = this.runtime.caller.timeouts;
    const budget = this.progress.stage.budgetSeconds ?? waitSeconds;
    if (cause !== "prepare")
      this.#deadline =
        state === "accepted" ? new Deadline(budget) : new Deadline(reconcileSeconds, waitSeconds);
    if (state !== "accepted" || cause !== "wait") this.#startedAt = performance.now();
    this.wasLeftPastLag = this.isPastLag;
    this.#attempts = 0;
    this.#owesRead = cause !== "lost";
  }

  async send(signal: AbortSignal, isRepeat: boolean): Promise<News> {
    const { stage } = this.progress;
    // A repeat can spend the rest of the budget on a dead connection, though the network is back.
    if (isRepeat) this.#owesRead = !this.#deadline.passed;
    try {
      const evidence = await stage.send(signal);
      return this.#weigh(evidence === "absent" ? "pending" : evidence);
    } catch (thrown) {
      const error = (this.#doubt = this.#typed(thrown));
      if (error.effect !== "none") return { type: "lost", error };
      this.#attempts += 1;
      if (!isRepeat && !this.#waitsOut(error)) return this.fail(error);
      if (!isRepeat) return { type: stage.insists ? "refused.insisted" : "refused", error };
      if (error.code === "RATE_LIMIT") this.#deadline.restartAfter(this.#askedMs);
      const mayPass = isRetryable(error) || isInterruption(error);
      return { type: stage.bar && !mayPass ? "refused.barrable" : "refused", error };
    }
  }

  async backOff(signal: AbortSignal): Promise<News> {
    await this.runtime.caller.sleep(Math.max(this.#askedMs, backoffMs(this.#attempts)), signal);
    return { type: "retry" };
  }

  /** Pauses, and reads once. Gives nothing if the read failed and another is worth making. */
  async look(
    signal: AbortSignal,
    state: OperationState,
    { holds, repeats }: { holds: boolean; repeats: boolean },
  ): Promise<News | undefined> {
    const { caller } = this.runtime;
    const { stage } = this.progress;
    if (this.#deadline.passed && !this.#owesRead) return this.#timeOut(state);
    const pauseMs = Math.max(this.#askedMs, this.waiters.pollMs ?? pollPauseMs(this.#attempts));
    if (this.#attempts > 0)
      await caller.sleep(Math.min(pauseMs, this.#deadline.remainingMs), signal);
    const isGlance = this.waiters.only("observer");
    caller.shareBudget(signal, isGlance ? new Deadline(0) : this.#deadline);
    const asked = new Deadline(0.5);
    const accepted = state === "accepted";
    const evidence = await stage.observe(signal, accepted, holds).catch((thrown: unknown) => {
      if (isInterruption(thrown)) throw thrown;
      return (this.#doubt = this.#typed(thrown));
    });
    // A read that the provider held open has done the pausing already.
    const wasHeld = holds && stage.held && asked.passed && !(evidence instanceof BeachsideError);
    this.#attempts = wasHeld ? 0 : this.#attempts + 1;
    this.#owesRead = false;
    if (evidence === "absent") return this.#absence(state, repeats);
    if (!(evidence instanceof BeachsideError)) return this.#weigh(evidence);
    // A proxy can briefly reject a valid key, so an authentication error is retried too.
    const mayPass =
      hasCode(evidence, "UNAUTHENTICATED", "FORBIDDEN") &&
      !isGlance &&
      this.#blindSeconds() < caller.timeouts.reconcileSeconds;
    return mayPass || this.#doubt instanceof UnansweredError ? undefined : this.#timeOut(state);
  }

  async bar(signal: AbortSignal): Promise<News> {
    const { stage } = this.progress;
    this.runtime.caller.shareBudget(signal, this.#deadline);
    try {
      const evidence = (await stage.bar?.(signal)) ?? "absent";
      if (evidence === "absent") return { type: "lost" };
      if (evidence !== "barred") return this.#weigh(evidence);
    } catch (thrown) {
      return { type: "lost", error: (this.#doubt = this.#typed(thrown)) };
    }
    const message = "The request never arrived, and now cannot take effect. Make the call again.";
    const doubt = this.#doubt;
    // A refused repeat gives the best reason, unless it only says that recovery has no input.
    const wasRefused =
      doubt?.effect === "none" && !isInterruption(doubt) && doubt.code !== "UNSUPPORTED";
    const news = this.fail(wasRefused ? doubt : refusal("UNAVAILABLE", message));
    return news.type === "failed" ? { ...news, type: "barred" } : news;
  }

  /** The stage has failed. Its `rescue` may replace the error, or carry on to the next stage. */
  fail(error: BeachsideError): News {
    const rescued = this.progress.stage.rescue?.(error) ?? { failed: error };
    if (typeof rescued !== "object") return this.#weigh(rescued);
    const { effect } = rescued.failed;
    const overall = effect === "none" && !this.progress.isAtFirst ? "partial" : effect;
    return { type: "failed", error: this.progress.explain(rescued.failed, overall) };
  }

  #weigh(evidence: Evidence): News {
    if (typeof evidence === "object") return this.fail(evidence.failed);
    this.#doubt = this.#blindSince = undefined;
    if (evidence !== "done") return { type: evidence };
    if (this.progress.advance()) return { type: "advanced" };
    try {
      return { type: "succeeded", result: this.progress.plan.result() };
    } catch (thrown) {
      const error = this.#typed(thrown);
      return { type: "failed", error: this.progress.explain(error, error.effect) };
    }
  }

  #absence(state: OperationState, repeats: boolean): News {
    const { stage } = this.progress;
    const hasLasted = (seconds: number): boolean =>
      this.#blindSeconds() >= Math.min(seconds, this.#deadline.remainingMs / 1000);
    if (state === "accepted") {
      if (stage.silence && hasLasted(LAG_SECONDS)) return this.fail(stage.silence());
      // Another client may have undone it, and the only waiters are calls that want their turn.
      const isInTheWay = stage.undoable && this.waiters.only("follower");
      return isInTheWay && this.#seconds > GRACE_SECONDS
        ? this.#timeOut(state)
        : { type: "absent" };
    }
    const isOver = stage.repeatable && repeats ? this.#deadline.passed : hasLasted(GRACE_SECONDS);
    if (stage.bar && isOver) return { type: "absent.barrable" };
    return { type: stage.repeatable ? "absent.repeatable" : "absent" };
  }

  /** A refusal is retried for an outage, and otherwise only if the stage or the client says so. */
  #waitsOut(error: BeachsideError): boolean {
    const { caller, settings } = this.runtime;
    const { waitSeconds, reconcileSeconds } = caller.timeouts;
    const insists = this.progress.stage.insists === true || settings.retryRefusals;
    if (!isRetryable(error) || !(insists || error.code === "UNAVAILABLE")) return false;
    return this.#seconds + this.#askedMs / 1000 < (insists ? waitSeconds : reconcileSeconds);
  }

  #timeOut(state: OperationState): News {
    return { type: "timeout", error: this.progress.stalled(state, this.#doubt) };
  }

  get #seconds(): number {
    return (performance.now() - this.#startedAt) / 1000;
  }

  get #askedMs(): number {
    return (this.#doubt?.retryAfterSeconds ?? 0) * 1000;
  }

  #blindSeconds(): number {
    const now = performance.now();
    return (now - (this.#blindSince ??= now)) / 1000;
  }

  #typed(thrown: unknown): BeachsideError {
    const { caller } = this.runtime;
    return thrown instanceof BeachsideError ? thrown : sanitize(thrown, caller.secrets());
  }
}
