import type { BeachsideError } from "../contract/errors.js";
import type { RecoveryReference } from "../contract/references.js";
import type { OperationState } from "../contract/states.js";
import type { Scope } from "./caller.js";
import { Driver, type Planner } from "./driver.js";
import { isInterruption, refusal } from "./failures.js";
import { randomSubmission } from "./identity.js";
import type { Line } from "./line.js";
import { ignore } from "./notify.js";
import type { Plan, Sending } from "./plan.js";
import type { Runtime } from "./runtime.js";
import type { Role } from "./waiters.js";

export interface WaitOptions {
  readonly signal?: AbortSignal | undefined;
  readonly pollMs?: number | undefined;
}

interface Arrival extends Sending {
  /** Equal for equal calls. */
  readonly key?: string;
  /** Its result depends on when it runs, so it cannot share an equal call that has begun. */
  readonly momentary?: boolean;
}

/** A prepared attempt has its own identity and its own veto, and its rehearsal sends nothing. */
function keyOf({ key, rehearsal, beforeSubmit }: Arrival): string | undefined {
  return rehearsal || beforeSubmit ? undefined : key;
}

/** One mutation, as its callers see it: the ways to begin it and to wait for it. */
export class Operation<Result> extends Driver<Result> {
  readonly key: string | undefined;

  /**
   * Queues a call, and resolves once it has had its turn and passed its checks. A call equal to the
   * last in line shares that one's request.
   */
  static async inLine<Result>(
    { runtime, queue: line }: { runtime: Runtime; queue: Line },
    arrival: Arrival,
    plan: (signal: AbortSignal | undefined, submission: string) => Promise<Plan<Result>>,
  ): Promise<Operation<Result>> {
    const { signal, submission } = arrival;
    const planner: Planner<Result> = (checking) => plan(checking, submission ?? randomSubmission());
    runtime.caller.throwIfInterrupted(signal);
    const [last, key] = [line.members.at(-1), keyOf(arrival)];
    const isEqual = key !== undefined && last?.key === key;
    const shares = isEqual && (arrival.momentary ? last.isNew : !last.isStale);
    const operation = shares
      ? (last as Operation<Result>)
      : new Operation(runtime, planner, arrival);
    if (operation.send("queue")) operation.enter(line);
    // Its earlier callers have left, but this one wants a lost request sent again.
    else if (!operation.isNew && !operation.snapshot.context.repeats)
      operation.take({ type: "continue" });
    const isChecked = (): boolean => !operation.isNew || operation.step === "ready";
    await operation.#until("caller", isChecked, { signal });
    if (operation.isNew) operation.#settled();
    return operation;
  }

  /** Starts an operation that needs no queue. */
  static begin<Result>(plan: Plan<Result>, as: Sending = {}): Operation<Result> {
    const operation = new Operation(plan.resource.runtime, plan, as);
    if (as.rehearsal) return operation;
    operation.take({ type: "prepare" });
    void operation.run();
    return operation;
  }

  /** Picks up from a saved reference, sending nothing. */
  static recover<Result>(plan: Plan<Result>, stage: string, sent: boolean): Operation<Result> {
    const operation = new Operation(plan.resource.runtime, plan, {});
    operation.progress.resumeAt(stage);
    operation.send(sent ? "recover" : "recover.unsent");
    return operation;
  }

  private constructor(runtime: Runtime, plan: Plan<Result> | Planner<Result>, as: Arrival) {
    super(runtime, plan, as);
    this.key = keyOf(as);
  }

  get reference(): RecoveryReference {
    return this.progress.reference();
  }

  /** Resolves once the first request is answered, or can be sent no more. Rejects if it was refused. */
  async dispatched(signal: AbortSignal | undefined): Promise<void> {
    const isOut = (): boolean =>
      this.state === "accepted" ||
      !this.progress.isAtFirst ||
      (this.step === "reconciling" && !this.progress.stage.repeatable);
    await this.#until("caller", isOut, { signal }).catch(
      (error: unknown) => isInterruption(error) && Promise.reject(error),
    );
    if (this.end?.error?.effect === "none") throw this.end.error;
  }

  wait(options: WaitOptions = {}): Promise<Result> {
    return this.#until("caller", () => false, options).then(() => this.#settled() as Result);
  }

  /** Reads once, and again for each stage that has ended. Null while the result is not known. */
  async observe(signal?: AbortSignal): Promise<Result | null> {
    // Does not read while a request is open, which will bring the result, or from within
    // `onReference`, which would deadlock.
    const isBusy = (): boolean =>
      this.holds || this.step.endsWith("sending") || this.progress.isSaving;
    for (let stage; stage !== this.progress.stage && !isBusy();) {
      stage = this.progress.stage;
      const taken = this.stepsTaken;
      await this.#until("observer", () => this.stepsTaken > taken, { signal });
    }
    return this.#settled();
  }

  async nudge(signal?: AbortSignal): Promise<void> {
    if (this.allows("wait")) await this.observe(signal).catch(ignore);
  }

  async follow(signal?: AbortSignal): Promise<void> {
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

  /** Its resource has ended, so read now to learn the operation's result. */
  protected override orphaned(): void {
    if (this.holds) this.interrupt();
    void this.nudge();
  }

  #settled(): Result | null {
    if (this.end?.error) throw this.end.error;
    return this.end ? (this.end.result as Result) : null;
  }

  /** Keeps the operation going until the condition holds or it ends. */
  #until(role: Role, holds: () => boolean, { signal, pollMs }: WaitOptions): Promise<void> {
    const isSatisfied = (): boolean => this.isOver || holds();
    if (isSatisfied()) return Promise.resolve();
    const join = (scope: Scope): Promise<void> => {
      const satisfied = this.waiters.add({ role, isSatisfied, pollMs }, scope);
      this.take({ type: role === "caller" && this.step === "ready" ? "prepare" : "wait" });
      void this.run();
      return satisfied;
    };
    return this.runtime.caller.race(signal, join).catch((error: BeachsideError) => {
      throw isInterruption(error) ? this.#left(role, error) : error;
    });
  }

  /** Someone has stopped waiting. If the last caller has, and nothing is sent yet, nothing will be. */
  #left(role: Role, interruption: BeachsideError): BeachsideError {
    const isAbandoned = role === "caller" && !this.waiters.has("caller");
    const isUnsent = this.isNew || (this.state === "prepared" && this.allows("abandon"));
    const effect = isAbandoned && isUnsent ? "none" : "unknown";
    const error = this.isNew ? interruption : this.progress.explain(interruption, effect);
    if (isAbandoned && !isUnsent) this.setAside(error);
    if (isAbandoned) this.take({ type: "abandon", error });
    const dropsRepeat = this.step === "resending" && !this.snapshot.context.repeats;
    if (this.isOver || !this.isWanted || dropsRepeat) this.interrupt(interruption);
    if (this.isOver) void this.run();
    return error;
  }
}
