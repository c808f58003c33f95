import * as z from "zod";
import type { Observable } from "../../actors/chart.js";
import type { Runtime } from "../../actors/runtime.js";
import { parse } from "../../contract/parse.js";
import type { PoolState } from "../../contract/states.js";
import { PoolActor } from "../../fleets/pool.js";
import { signalOf, type SignalOptions } from "../options.js";
import { Stateful, type View } from "../stateful.js";
import { type SourceOptions, sourceOptions, supplyOf } from "./fan-out.js";
import { Sandbox, type SandboxHandle } from "./handle.js";

/** The options of `client.sandboxes.pool()`. */
export interface PoolOptions extends SourceOptions {
  /** How many sandboxes wait, besides those that have been acquired. At most 1,000. */
  size: number;
}

const poolOptions = z.strictObject({ ...sourceOptions, size: z.int().min(1).max(1000) });

export class Pool extends Stateful<PoolState> {
  readonly #actor: PoolActor;

  /** @internal */
  constructor(runtime: Runtime, options: unknown) {
    const { size, ...source } = parse(poolOptions, options, "pool options");
    signalOf(runtime);
    const actor = new PoolActor(supplyOf(runtime, source), size);
    super(actor as unknown as Observable<PoolState>);
    this.#actor = actor;
  }

  /** How many sandboxes wait to be acquired. */
  get available(): number {
    return this.#actor.spares.size;
  }

  /** Resolves once the pool is full, and rejects if a sandbox cannot be made. */
  async ready(options?: SignalOptions): Promise<void> {
    await this.#actor.ready(signalOf(this.#actor.runtime, options));
  }

  /** A running sandbox that nobody has used. It waits for a start only if the pool is empty. */
  async acquire(options?: SignalOptions): Promise<SandboxHandle> {
    return new Sandbox(await this.#actor.acquire(signalOf(this.#actor.runtime, options)), true);
  }

  /** Destroys every sandbox that it made, those that were acquired too. Safe to repeat. */
  close(): Promise<void> {
    return this.#actor.close();
  }

  /** The same as `close()`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Sandboxes that are kept ready. Dispose of it, or they are renewed for as long as the client lives. */
export interface SandboxPool extends View<Pool> {}
