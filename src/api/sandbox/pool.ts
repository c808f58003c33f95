import { setMaxListeners } from "node:events";
import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import { ignore } from "../../actors/notify.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { parse } from "../../contract/parse.js";
import type { Context } from "../context.js";
import type { SignalOptions } from "../options.js";
import { signalOptions } from "../schemas.js";
import type { View } from "../stateful.js";
import { Sandbox, type SandboxHandle } from "./handle.js";
import { createCallFor, type SourceOptions, sourceOptions } from "./source.js";
import { Supply } from "./supply.js";

/** How often the waiting sandboxes are checked, and a pool that failed to fill tries again. */
const CHECK_MS = 30_000;

/** The options of `client.sandboxes.pool()`. */
export interface PoolOptions extends SourceOptions {
  /** How many sandboxes wait, besides those that have been acquired. At most 1,000. */
  size: number;
}

const poolOptions = z.strictObject({ ...sourceOptions, size: z.int().min(1).max(1000) });

export class Pool {
  readonly #context: Context;
  readonly #supply: Supply;
  readonly #size: number;
  readonly #ending = new AbortController();
  /** Oldest first, each with the function that stops watching it. */
  readonly #waiting = new Map<SandboxActor, () => void>();
  readonly #starting = new Set<Promise<void>>();
  readonly #closer = (): Promise<void> => this.close();
  #acquirers = 0;
  #cancelCheck: () => void = ignore;
  #ended: Promise<void> | undefined;

  /** @internal */
  constructor(context: Context, options: unknown) {
    const { size, ...source } = parse(poolOptions, options, "pool options");
    context.options(signalOptions, undefined);
    this.#context = context;
    this.#supply = new Supply(context, createCallFor(context, source));
    this.#size = size;
    setMaxListeners(0, this.#ending.signal);
    context.runtime.closers.add(this.#closer);
    this.#fill();
    this.#checkLater();
  }

  /** How many sandboxes `acquire()` could hand over at once. */
  get available(): number {
    return this.#waiting.size;
  }

  /** Resolves once the pool is full, and rejects if a sandbox cannot be made. */
  async ready(options?: SignalOptions): Promise<void> {
    const signal = this.#signal(options);
    while (this.#waiting.size < this.#size) await this.#nextStart(signal);
  }

  /** A running sandbox that nobody has used. It waits only if the pool is empty. */
  async acquire(options?: SignalOptions): Promise<SandboxHandle> {
    const signal = this.#signal(options);
    this.#acquirers += 1;
    try {
      for (;;) {
        const [sandbox] = this.#waiting.keys();
        if (sandbox) return this.#handOver(sandbox);
        await this.#nextStart(signal);
      }
    } finally {
      this.#acquirers -= 1;
      // Later, so that the replacement's requests do not hold up the caller's first.
      setImmediate(() => this.#fill());
    }
  }

  /** Destroys every sandbox that it made, those that were acquired too. Safe to repeat. */
  close(): Promise<void> {
    this.#ending.abort();
    this.#cancelCheck();
    const unused = [...this.#waiting.keys()].map((sandbox) => this.#discard(sandbox));
    return (this.#ended ??= Promise.allSettled([...unused, ...this.#starting])
      .then(() => this.#supply.end())
      .finally(() => this.#context.runtime.closers.delete(this.#closer)));
  }

  /** The same as `close()`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #isOver(): boolean {
    return this.#ending.signal.aborted || this.#context.runtime.closing;
  }

  #signal(options: unknown): AbortSignal | undefined {
    const { signal } = this.#context.options(signalOptions, options);
    if (this.#isOver) throw refusal("CLIENT_CLOSED", "The pool is closed. Make another to go on.");
    return signal;
  }

  async #nextStart(signal: AbortSignal | undefined): Promise<void> {
    this.#fill();
    await this.#context.runtime.caller
      .scoped(signal, () => Promise.race(this.#starting))
      .finally(() => this.#signal(undefined));
  }

  /** When more callers wait than the pool holds, each gets a sandbox started. */
  #fill(): void {
    const wanted = Math.max(this.#size, this.#acquirers);
    while (!this.#isOver && this.#waiting.size + this.#starting.size < wanted) {
      const start: Promise<void> = this.#start().finally(() => this.#starting.delete(start));
      start.catch(ignore);
      this.#starting.add(start);
    }
  }

  async #start(): Promise<void> {
    const sandbox = await this.#supply.make(this.#ending.signal);
    await this.#warm(sandbox);
    const guest = await sandbox.running(this.#ending.signal).catch(ignore);
    if (this.#isOver) return this.#discard(sandbox);
    const cool = guest?.stayWarm?.();
    const release = sandbox.lease.hold();
    const unsubscribe = sandbox.subscribe((state) => {
      if (state === "running") return;
      queueMicrotask(() => {
        if (!this.#waiting.has(sandbox)) return;
        void this.#discard(sandbox);
        this.#fill();
      });
    });
    this.#waiting.set(sandbox, () => {
      unsubscribe();
      release();
      cool?.();
    });
  }

  /** Starts the guest's helper and opens its channel. If that fails, the first call does it instead. */
  async #warm(sandbox: SandboxActor): Promise<void> {
    const options = { signal: this.#ending.signal };
    await sandbox.mutateGuest(async (guest, call) => guest.warm?.(call), options).catch(ignore);
  }

  #take(sandbox: SandboxActor): void {
    this.#waiting.get(sandbox)?.();
    this.#waiting.delete(sandbox);
  }

  #handOver(sandbox: SandboxActor): SandboxHandle {
    this.#take(sandbox);
    const unsubscribe = sandbox.subscribe((state) => {
      if (state !== "deleted") return;
      this.#supply.forget(sandbox);
      queueMicrotask(() => unsubscribe());
    });
    return new Sandbox(this.#context, sandbox, true);
  }

  #discard(sandbox: SandboxActor): Promise<void> {
    this.#take(sandbox);
    return this.#supply.remove(sandbox, { isUsed: false });
  }

  #checkLater(): void {
    const { limits, settings } = this.#context.runtime;
    const { signal } = this.#ending;
    const check = async (sandbox: SandboxActor): Promise<void> => {
      await limits.poll(signal);
      await sandbox.refresh(signal);
      if (this.#waiting.has(sandbox)) await this.#warm(sandbox);
    };
    this.#cancelCheck = settings.clock.after(CHECK_MS, async () => {
      await Promise.allSettled([...this.#waiting.keys()].map(check));
      this.#fill();
      if (!this.#isOver) this.#checkLater();
    });
  }
}

/** Sandboxes that are kept ready. Dispose of it, or they are renewed for as long as the client lives. */
export interface SandboxPool extends View<Pool> {}
