import { Advice } from "../contract/advice.js";
import type { BeachsideError, Effect } from "../contract/errors.js";
import type { Origin, RecoveryReference } from "../contract/references.js";
import { unconfirmed } from "../contract/results.js";
import type { OperationState } from "../contract/states.js";
import { isInterruption, refusal, restate } from "./failures.js";
import type { Plan, Stage } from "./plan.js";

/** How far through its stages an operation is, and how references and errors say so. */
export class Progress {
  readonly #origin: Origin;
  readonly #plan: Plan<unknown>;
  #index = 0;

  constructor(origin: Origin, plan: Plan<unknown>) {
    this.#origin = origin;
    this.#plan = plan;
  }

  get stage(): Stage {
    return this.#plan.stages[this.#index] ?? this.#plan.stages[0];
  }

  get isAtFirst(): boolean {
    return this.#index === 0;
  }

  get isAtLast(): boolean {
    return this.#next < 0;
  }

  advance(): void {
    this.#index = this.#next;
  }

  resumeAt(stage: string): void {
    this.#index = this.#plan.stages.findIndex(({ name }) => name === stage);
    if (this.#index < 0)
      throw refusal("INVALID_ARGUMENT", `The reference names no stage of a ${this.#plan.kind}.`);
  }

  reference(sent: boolean): RecoveryReference {
    const { kind: operation, submission, token } = this.#plan;
    const progress = { stage: this.stage.name, sent, token: { ...token } };
    return { ...this.#origin, kind: "operation", operation, submission, ...progress };
  }

  /** The error with what a caller needs to carry on: the reference, and whatever was allocated. */
  explain(error: BeachsideError, effect: Effect, state: OperationState): BeachsideError {
    if (effect === "none" && !isInterruption(error)) return restate(error, { effect });
    const reference = this.reference(state !== "prepared");
    const outcome = this.#plan.outcome?.() ?? {};
    const allocated = Object.keys(outcome).length > 0;
    return restate(error, { effect, reference, ...(allocated && { outcome }) });
  }

  /** The error for a wait whose time ran out. `doubt` is the last thing that went wrong. */
  stalled(state: OperationState, doubt: BeachsideError | undefined): BeachsideError {
    const what = `The ${this.#plan.kind}'s "${this.stage.name}" step`;
    if (state === "prepared") {
      const message = `${what} shows no sign of having been sent. If this is its newest reference, call continue() on the recovered operation to send it.`;
      return this.explain(unconfirmed(message), "partial", state);
    }
    const fate =
      state === "accepted" ? "was accepted but did not end in time" : "was not confirmed";
    const why = doubt ? ` ${doubt.message}` : "";
    const message = `${what} ${fate}, and was not sent again.${why} ${Advice.recover}`;
    return this.explain(unconfirmed(message), "unknown", state);
  }

  get #next(): number {
    return this.#plan.stages.findIndex(({ skip }, index) => index > this.#index && !skip?.());
  }
}
