import type { Operation as OperationActor } from "../../actors/operation.js";
import type { Token } from "../../actors/plan.js";
import type { RecoveryReference } from "../../contract/references.js";
import type { OperationKind, OperationState } from "../../contract/states.js";
import { signalOf, type SignalOptions, waitOf, type WaitOptions } from "../options.js";
import { Stateful, type View } from "../stateful.js";

/** Turns an operation's internal result into its public one. */
export type Presenter<Raw, Result> = (raw: Raw, token: Token) => Result;

export const asItIs = (raw: unknown): never => raw as never;

export class Operation<
  Result = unknown,
  Kind extends OperationKind = OperationKind,
> extends Stateful<OperationState> {
  readonly kind: Kind;
  /** The handle lives in this process. Save `reference` to outlast it. */
  readonly durability = "process";
  readonly #actor: OperationActor<unknown>;
  readonly #present: Presenter<never, Result>;
  #result: { value: Result } | undefined;

  /** @internal */
  constructor(actor: OperationActor<unknown>, present: Presenter<never, Result>) {
    super(actor);
    this.kind = actor.plan.kind as Kind;
    this.#actor = actor;
    this.#present = present;
  }

  /** What `client.recover()` takes. It changes as the operation progresses: save the newest. */
  get reference(): RecoveryReference<Kind> {
    return this.#actor.reference as RecoveryReference<Kind>;
  }

  /** Reads once. Gives the result, or null while it is not known. Throws if the operation failed. */
  async observe(options?: SignalOptions): Promise<Result | null> {
    const raw = await this.#actor.observe(signalOf(this.#actor.runtime, options));
    return raw === null ? null : this.#resultOf(raw);
  }

  /** Polls until the result is known. */
  async wait(options?: WaitOptions): Promise<Result> {
    return this.#resultOf(await this.#actor.wait(waitOf(this.#actor.runtime, options)));
  }

  /**
   * Lets a recovered operation send its remaining stages, such as the restart after a capture. Use
   * the newest saved reference, and call it from one process only.
   */
  async continue(options?: SignalOptions): Promise<SubmittedOperation<Result, Kind>> {
    await this.#actor.continue(signalOf(this.#actor.runtime, options));
    return this;
  }

  #resultOf(raw: unknown): Result {
    this.#result ??= { value: this.#present(raw as never, this.#actor.plan.token) };
    return this.#result.value;
  }
}

/** The members that every operation has, which are all that a mock needs. */
export interface BareOperation<Result> extends Pick<
  Operation<Result>,
  "reference" | "durability" | "observe" | "wait"
> {}

/** What a `submit…` call gives: it also has `kind`, `continue()` and its state. */
export interface SubmittedOperation<Result, Kind extends OperationKind> extends View<
  Operation<Result, Kind>
> {}

/** A mutation that has been sent. However often it is waited on, it takes effect at most once. */
export type OperationHandle<Result = unknown, Kind extends OperationKind = never> = [Kind] extends [
  never,
]
  ? BareOperation<Result>
  : SubmittedOperation<Result, Kind>;
