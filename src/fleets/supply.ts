// Makes the sandboxes of a pool or a map, and sees that none is left behind.
import { backoffMs, Deadline } from "../actors/backoff.js";
import { hasCode } from "../actors/failures.js";
import { type CreateOrder, submitCreate, withLabels } from "../actors/operations/submit-create.js";
import type { Runtime } from "../actors/runtime.js";
import type { SandboxActor } from "../actors/sandbox.js";
import { BeachsideError } from "../contract/errors.js";
import type { Labels } from "../contract/values.js";
import { beginGroup } from "./leftovers.js";
import { scrap, scrapCreation, scrapOutcome, withoutOutcome } from "./scrap.js";

/** How many sandboxes in a row may fail to start before the caller gets the error. */
export const STARTS = 5;

/** Whether another sandbox may well start where this one did not. */
export function isBadStart(error: unknown): error is BeachsideError {
  if (hasCode(error, "UNAVAILABLE", "OUTCOME_UNKNOWN", "TIMEOUT", "CAPACITY", "RATE_LIMIT"))
    return true;
  return error instanceof BeachsideError && error.effect === "partial";
}

export interface Source {
  readonly order: (signal: AbortSignal) => Promise<CreateOrder>;
  /** Destroys a sandbox that may have written to its volumes. */
  readonly dispose: (sandbox: SandboxActor) => Promise<void>;
  /** The caller named no lifecycle, so nothing is meant to outlive this client. */
  readonly isThrowAway: boolean;
}

export class Supply {
  readonly #labels: Labels;
  readonly #live = new Set<SandboxActor>();
  readonly #removals = new Set<Promise<void>>();
  #leftBehind: { count: number; first: unknown } | undefined;

  constructor(
    readonly runtime: Runtime,
    private readonly source: Source,
  ) {
    this.#labels = source.isThrowAway ? beginGroup(runtime) : {};
  }

  /** A running sandbox. One that fails to start is removed and replaced. */
  async make(signal: AbortSignal): Promise<SandboxActor> {
    const { caller } = this.runtime;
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
    await this.#track(flushes ? this.source.dispose(sandbox) : scrap(sandbox));
    this.#live.delete(sandbox);
  }

  /** Hands it to a caller, who may destroy it. Otherwise `end` does. */
  lend(sandbox: SandboxActor): SandboxActor {
    const unsubscribe = sandbox.subscribe((state) => {
      if (state !== "deleted") return;
      this.#live.delete(sandbox);
      queueMicrotask(() => unsubscribe());
    });
    return sandbox;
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
    const { runtime } = this;
    const order = withLabels(await this.source.order(signal), this.#labels);
    const creation = await submitCreate(runtime, order);
    try {
      // Not abortable: a sandbox has to appear before it can be destroyed.
      const { sandbox } = await creation.wait();
      this.#live.add(sandbox);
      return sandbox;
    } catch (error) {
      const mayYetAppear = hasCode(error, "OUTCOME_UNKNOWN") && !error.outcome?.sandbox;
      void this.#track(mayYetAppear ? scrapCreation(creation) : scrapOutcome(creation, error));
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
