import { Advice } from "../contract/advice.js";
import { BeachsideError, type Effect } from "../contract/errors.js";
import type { RecoveryReference } from "../contract/references.js";
import { unconfirmed } from "../contract/results.js";
import type { OperationState } from "../contract/states.js";
import { isInterruption, refusal, restate } from "./failures.js";
import type { Plan, Sending, Stage } from "./plan.js";
import type { Runtime } from "./runtime.js";

/** How far through its stages an operation is, and how references and errors say so. */
export class Progress<Result = unknown> {
  /** The application's `onReference` has been called, and has not returned. */
  isSaving = false;
  #index = 0;
  #saved: string | undefined;
  #isCommitted = false;

  constructor(
    readonly runtime: Runtime,
    readonly plan: Plan<Result>,
    private readonly isSent: () => boolean,
  ) {}

  get stage(): Stage {
    return this.plan.stages[this.#index] ?? this.plan.stages[0];
  }

  get isAtFirst(): boolean {
    return this.#index === 0;
  }

  get isAtLast(): boolean {
    return this.#next < 0;
  }

  /** Returns whether there was another stage to go to. */
  advance(): boolean {
    const next = this.#next;
    if (next >= 0) this.#index = next;
    return next >= 0;
  }

  resumeAt(stage: string): void {
    this.#index = this.plan.stages.findIndex(({ name }) => name === stage);
    if (this.#index < 0)
      throw refusal("INVALID_ARGUMENT", `The reference names no stage of a ${this.plan.kind}.`);
  }

  reference(sent = this.isSent()): RecoveryReference {
    const { kind: operation, submission, token } = this.plan;
    const progress = { stage: this.stage.name, sent, token: { ...token } };
    return { ...this.runtime.origin, kind: "operation", operation, submission, ...progress };
  }

  /** Runs just before a request: saves a reference marked as sent, and lets `beforeSubmit` veto. */
  async commit({ beforeSubmit }: Sending): Promise<void> {
    if (this.runtime.settings.onReference) await this.save(true);
    if (beforeSubmit && !this.#isCommitted) await beforeSubmit(this.reference(true));
    this.#isCommitted = true;
    this.runtime.caller.throwIfInterrupted();
  }

  /** Hands the reference to `onReference`, if it has changed. */
  async save(sent?: boolean): Promise<void> {
    const { caller, settings } = this.runtime;
    const reference = this.reference(sent);
    const text = JSON.stringify(reference);
    if (text === this.#saved) return;
    const seconds = caller.timeouts.waitSeconds;
    const failure = (problem: string, cause?: unknown): BeachsideError =>
      new BeachsideError("INTERNAL", `onReference ${problem}, so the request was not sent.`, {
        effect: "none",
        cause,
      });
    const store = async (): Promise<void> => {
      try {
        await settings.onReference?.(reference);
      } catch (cause) {
        throw failure("threw (see this error's cause)", cause);
      }
    };
    this.isSaving = true;
    await caller
      .scoped(undefined, store, { seconds, error: () => failure(`took over ${seconds} s`) })
      .finally(() => (this.isSaving = false));
    this.#saved = text;
  }

  /** The error with what a caller needs to carry on: the reference, and whatever was allocated. */
  explain(error: BeachsideError, effect: Effect): BeachsideError {
    if (effect === "none" && !isInterruption(error)) return restate(error, { effect });
    const outcome = this.plan.outcome?.() ?? {};
    const allocated = Object.keys(outcome).length > 0;
    return restate(error, { effect, reference: this.reference(), ...(allocated && { outcome }) });
  }

  /** The error for a wait whose time ran out. `doubt` is the last thing that went wrong. */
  stalled(state: OperationState, doubt: BeachsideError | undefined): BeachsideError {
    const what = `The ${this.plan.kind}'s "${this.stage.name}" step`;
    if (state === "prepared") {
      const message = `${what} shows no sign of having been sent. If this is its newest reference, call continue() on the recovered operation to send it.`;
      return this.explain(unconfirmed(message), "partial");
    }
    const fate =
      state === "accepted" ? "was accepted but did not end in time" : "was not confirmed";
    const why = doubt ? ` ${doubt.message}` : "";
    return this.explain(unconfirmed(`${what} ${fate}.${why} ${Advice.recover}`), "unknown");
  }

  get #next(): number {
    return this.plan.stages.findIndex(({ skip }, index) => index > this.#index && !skip?.());
  }
}
