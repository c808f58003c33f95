// A mutation's two public forms.
import type { Operation as OperationActor } from "../../actors/operation.js";
import { BeachsideError } from "../../contract/errors.js";
import type { OperationKind } from "../../contract/states.js";
import type { WaitOptions } from "../options.js";
import { asItIs, Operation, type OperationHandle, type Presenter } from "./handle.js";

/** An operation that has passed its checks, and how its caller waits for it. */
export interface Begun<Raw> extends WaitOptions {
  readonly operation: OperationActor<Raw>;
  /** Removes what an aborted call leaves behind. */
  readonly onAbort?: (() => Promise<unknown>) | undefined;
}

function unlessAborted<Raw, Value>(begun: Begun<Raw>, waiting: Promise<Value>): Promise<Value> {
  const { operation, signal, onAbort } = begun;
  if (!onAbort || !signal) return waiting;
  const removeLeftovers = (error: unknown): unknown =>
    error instanceof BeachsideError && error.effect !== "none" && onAbort();
  // Registered at the abort itself, so that a `close()` right after it waits for the clean-up.
  const cleanUp = (): void => operation.runtime.cleanUp(() => waiting.catch(removeLeftovers));
  if (signal.aborted) cleanUp();
  signal.addEventListener("abort", cleanUp);
  return waiting.finally(() => signal.removeEventListener("abort", cleanUp));
}

/** The plain form: resolves with the result. */
export async function completed<Raw, Result = Raw>(
  beginning: Promise<Begun<Raw>> | Begun<Raw>,
  present: Presenter<Raw, Result> = asItIs,
): Promise<Result> {
  const begun = await beginning;
  const { operation } = begun;
  return present(await unlessAborted(begun, operation.wait(begun)), operation.plan.token);
}

/** The `submit…` form: resolves once the provider has answered the first request. */
export async function submitted<Kind extends OperationKind, Raw, Result = Raw>(
  beginning: Promise<Begun<Raw>>,
  present: Presenter<Raw, Result> = asItIs,
): Promise<OperationHandle<Result, Kind>> {
  const begun = await beginning;
  await unlessAborted(begun, begun.operation.dispatched(begun.signal));
  return new Operation(begun.operation, present) as never;
}
