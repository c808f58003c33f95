import { randomSubmission } from "../../actors/identity.js";
import type { Operation as OperationActor } from "../../actors/operation.js";
import type { Submission, Token } from "../../actors/plan.js";
import { BeachsideError } from "../../contract/errors.js";
import type { OperationKind } from "../../contract/states.js";
import type { Context } from "../context.js";
import type { WaitOptions } from "../options.js";
import { Operation, type OperationHandle } from "./handle.js";

/** An operation that has begun, with a method for each of a mutation's two public forms. */
export interface Begun<Kind extends OperationKind, Result> {
  /** The plain form: resolves with the result. */
  completed(): Promise<Result>;
  /** The `submit…` form: resolves once the provider has answered the first request. */
  submitted(): Promise<OperationHandle<Result, Kind>>;
}

interface Waiting extends WaitOptions {
  /** Removes what an aborted call leaves behind. */
  readonly onAbort?: (() => Promise<unknown>) | undefined;
}

export function begun<Kind extends OperationKind, Raw, Result = Raw>(
  context: Context,
  kind: Kind,
  operation: OperationActor<Raw>,
  { signal, pollMs, onAbort }: Waiting,
  present: Presenter<Raw, Result> = (_, raw) => raw as unknown as Result,
): Begun<Kind, Result> {
  const resultOf = (raw: unknown): Result => present(context, raw as Raw, operation.plan.token);
  function unlessAborted<Value>(waiting: Promise<Value>): Promise<Value> {
    if (!onAbort || !signal) return waiting;
    const removeLeftovers = (error: unknown): unknown =>
      error instanceof BeachsideError && error.effect !== "none" && onAbort();
    // Registered at the abort itself, so that a `close()` right after it waits for the clean-up.
    const cleanUp = (): void => context.runtime.cleanUp(() => waiting.catch(removeLeftovers));
    if (signal.aborted) cleanUp();
    signal.addEventListener("abort", cleanUp);
    return waiting.finally(() => signal.removeEventListener("abort", cleanUp));
  }
  return {
    completed: async () => resultOf(await unlessAborted(operation.wait({ signal, pollMs }))),
    async submitted() {
      await unlessAborted(operation.dispatched(signal));
      return new Operation(context, kind, operation, resultOf) as never;
    },
  };
}

/** Turns an operation's internal result into its public one. */
export type Presenter<Raw, Result> = (context: Context, raw: Raw, token: Token) => Result;

export const freshSubmission = (): Submission => ({ submission: randomSubmission() });
