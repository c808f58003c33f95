import type { Operation as OperationActor } from "../../actors/operation.js";
import type { RecoveryReference } from "../../contract/references.js";
import type { OperationKind, OperationState } from "../../contract/states.js";
import type { Context } from "../context.js";
import type { SignalOptions, WaitOptions } from "../options.js";
import { signalOptions, waitOptions } from "../schemas.js";
import { Stateful, type View } from "../stateful.js";

export class Operation<
  Result = unknown,
  Kind extends OperationKind = OperationKind,
> extends Stateful<OperationState> {
  readonly kind: Kind;
  /** The handle lives in this process. Save `reference` to outlast it. */
  readonly durability = "process";
  readonly #context: Context;
  readonly #actor: OperationActor<unknown>;
  readonly #resultOf: (raw: unknown) => Result;
  #result: { value: Result } | undefined;

  /** @internal */
  constructor(
    context: Context,
    kind: Kind,
    actor: OperationActor<unknown>,
    resultOf: (raw: unknown) => Result,
  ) {
    super(context, actor);
    this.kind = kind;
    this.#context = context;
    this.#actor = actor;
    this.#resultOf = resultOf;
  }

  /** What `client.recover()` takes. It changes as the operation progresses: save the newest. */
  get reference(): RecoveryReference<Kind> {
    return this.#actor.reference as RecoveryReference<Kind>;
  }

  /** Reads once. Gives the result, or null while it is not known. Throws if the operation failed. */
  async observe(options?: SignalOptions): Promise<Result | null> {
    const raw = await this.#actor.observe(this.#context.options(signalOptions, options).signal);
    return raw === null ? null : this.#present(raw);
  }

  /** Polls until the result is known. */
  async wait(options?: WaitOptions): Promise<Result> {
    return this.#present(await this.#actor.wait(this.#context.options(waitOptions, options)));
  }

  /**
   * Lets a recovered operation send its remaining stages, such as the restart after a capture. Use
   * the newest saved reference, and call it from one process only.
   */
  async continue(options?: SignalOptions): Promise<SubmittedOperation<Result, Kind>> {
    await this.#actor.continue(this.#context.options(signalOptions, options).signal);
    return this;
  }

  #present(raw: unknown): Result {
    this.#result ??= { value: this.#resultOf(raw) };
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
