// Makes the sandboxes of a pool or a map, and sees that none is left behind.
import { backoffMs, Deadline } from "../../actors/backoff.js";
import { hasCode } from "../../actors/failures.js";
import { submitCreate } from "../../actors/operations/submit-create.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import { Context } from "../context.js";
import { type CreateCall, orderCreate } from "./create.js";
import { dispose } from "./dispose.js";
import { scrap, scrapCreation, scrapOutcome, withoutOutcome } from "./scrap.js";

/** How many sandboxes in a row may fail to start before the caller gets the error. */
export const STARTS = 5;

/** Whether another sandbox may well start where this one did not. */
export function isBadStart(error: unknown): error is BeachsideError {
  if (hasCode(error, "UNAVAILABLE", "OUTCOME_UNKNOWN", "TIMEOUT", "CAPACITY", "RATE_LIMIT"))
    return true;
  return error instanceof BeachsideError && error.effect === "partial";
}

export class Supply {
  readonly #context: Context;
  readonly #call: Pick<CreateCall, "input" | "snapshot">;
  readonly #live = new Set<SandboxActor>();
  readonly #removals = new Set<Promise<void>>();
  #leftBehind: { count: number; first: unknown } | undefined;

  constructor(context: Context, call: Pick<CreateCall, "input" | "snapshot">) {
    this.#context = context;
    this.#call = call;
  }

  /** A running sandbox. One that fails to start is removed and replaced. */
  async make(signal: AbortSignal): Promise<SandboxActor> {
    const { caller } = this.#context.runtime;
    const patience = new Deadline(caller.timeouts.waitSeconds);
    for (let attempt = 1, failures = 0; ; attempt += 1) {
      try {
        return await this.#makeOne(signal);
      } catch (error) {
        if (!isBadStart(error)) throw error;
        // A quota frees up as the other sandboxes finish.
        const isQueue =
          error.code === "RATE_LIMIT" || (error.code === "CAPACITY" && this.#live.size > 0);
        const waits = isQueue && error.effect === "none" && !patience.passed;
        if (!waits && ++failures === STARTS) throw error;
        const askedMs = (error.retryAfterSeconds ?? 0) * 1000;
        await caller.sleep(Math.max(askedMs, backoffMs(3 * attempt)), signal);
      }
    }
  }

  /**
   * Never rejects: `end` reports what could not be removed. Only a used sandbox needs its volumes
   * flushed.
   */
  async remove(sandbox: SandboxActor, { isUsed }: { isUsed: boolean }): Promise<void> {
    if (!this.#live.has(sandbox)) return;
    // If it cannot be destroyed, it must at least expire.
    sandbox.keepAlive?.stop();
    const flushes = isUsed && sandbox.state !== "failed";
    const { runtime, storage } = this.#context;
    await this.#track((flushes ? dispose : scrap)(new Context(runtime, storage, true), sandbox));
    this.#live.delete(sandbox);
  }

  /** Someone else has destroyed it. */
  forget(sandbox: SandboxActor): void {
    this.#live.delete(sandbox);
  }

  /** Call it once every `make` has settled. */
  async end(): Promise<void> {
    await Promise.all(this.#removals);
    await Promise.all([...this.#live].map((sandbox) => this.remove(sandbox, { isUsed: true })));
    if (!this.#leftBehind) return;
    const { count, first: cause } = this.#leftBehind;
    this.#leftBehind = undefined;
    const why = cause instanceof Error ? cause.message : "";
    throw new BeachsideError(
      "UNAVAILABLE",
      `${count} of the sandboxes could not be destroyed, and will stay until they expire. ${why}`,
      { effect: "partial", cause },
    );
  }

  async #makeOne(signal: AbortSignal): Promise<SandboxActor> {
    const context = this.#context;
    const order = await orderCreate(context, { ...this.#call, signal });
    const creation = await submitCreate(context.runtime, order, signal);
    try {
      // Not abortable: a sandbox has to appear before it can be destroyed.
      const { sandbox } = await creation.wait();
      this.#live.add(sandbox);
      return sandbox;
    } catch (error) {
      const mayYetAppear = hasCode(error, "OUTCOME_UNKNOWN") && !error.outcome?.sandbox;
      void this.#track(
        mayYetAppear ? scrapCreation(context, creation) : scrapOutcome(context, error),
      );
      throw withoutOutcome(error);
    }
  }

  #track(removing: Promise<void>): Promise<void> {
    const removal: Promise<void> = removing
      .catch((first: unknown) => void ((this.#leftBehind ??= { count: 0, first }).count += 1))
      .then(() => void this.#removals.delete(removal));
    this.#removals.add(removal);
    return removal;
  }
}
