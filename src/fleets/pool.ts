import { setMaxListeners } from "node:events";
import { refusal } from "../actors/failures.js";
import { ignore } from "../actors/notify.js";
import type { SandboxActor } from "../actors/sandbox.js";
import { waitForState } from "../actors/wait-for.js";
import type { FanOutState } from "../contract/states.js";
import { Spare } from "./spare.js";
import type { Supply } from "./supply.js";
import { Workflow } from "./workflow.js";

/** How often the waiting sandboxes are checked, and a stalled pool tries again. */
const CHECK_MS = 30_000;

export class PoolActor extends Workflow {
  /** Oldest first. */
  readonly spares = new Set<Spare>();
  readonly #starting = new Set<Promise<void>>();
  readonly #ending = new AbortController();
  readonly #closer = (): Promise<void> => this.close();
  #acquirers = 0;
  #cancelCheck: () => void = ignore;
  #closing: Promise<void> | undefined;

  constructor(
    private readonly supply: Supply,
    private readonly size: number,
  ) {
    super(supply.runtime, "pool");
    setMaxListeners(0, this.#ending.signal);
    this.runtime.closers.add(this.#closer);
    this.#fill();
    this.#checkLater();
  }

  async ready(signal: AbortSignal | undefined): Promise<void> {
    this.#checkOpen();
    while (this.spares.size < this.size) await this.#nextStart(signal);
  }

  async acquire(signal: AbortSignal | undefined): Promise<SandboxActor> {
    this.#acquirers += 1;
    try {
      for (;;) {
        this.#checkOpen();
        const spare = this.#freeSpare();
        if (!spare) await this.#nextStart(signal);
        else if (!spare.isConnected && !(await spare.confirm(signal))) void this.#discard(spare);
        else if (this.#take(spare)) return this.supply.lend(spare.sandbox);
      }
    } finally {
      this.#acquirers -= 1;
      // Later, so that the replacement's requests do not hold up the caller's first.
      setImmediate(() => this.#fill());
    }
  }

  close(): Promise<void> {
    if (this.send("close")) this.#closing = this.run({ closing: () => this.#destroyAll() });
    return this.#closing ?? Promise.resolve();
  }

  waitFor(states: readonly FanOutState[], signal?: AbortSignal): Promise<FanOutState> {
    const seconds = this.runtime.settings.captureSeconds;
    return waitForState(this, states, { signal, seconds, isHopeless: () => this.isOver });
  }

  get #isOpen(): boolean {
    return this.allows("acquire") && !this.runtime.closing;
  }

  #checkOpen(): void {
    if (!this.#isOpen) throw refusal("CLIENT_CLOSED", "The pool is closed. Make another to go on.");
  }

  #freeSpare(): Spare | undefined {
    for (const spare of this.spares) if (!spare.isBeingConfirmed) return spare;
    return undefined;
  }

  async #nextStart(signal: AbortSignal | undefined): Promise<void> {
    this.#fill();
    await this.runtime.caller
      .scoped(signal, () => Promise.race(this.#starting))
      .finally(() => this.#checkOpen());
  }

  /** When more callers wait than the pool holds, each gets a sandbox started. */
  #fill(): void {
    const missing = (): number =>
      Math.max(this.size, this.#acquirers) - this.spares.size - this.#starting.size;
    if (missing() > 0 && this.#isOpen) this.send("short");
    while (missing() > 0 && this.#isOpen && this.state === "filling") {
      const start: Promise<void> = this.#start().finally(() => this.#starting.delete(start));
      start.catch((error: unknown) => this.tell("stall", error));
      this.#starting.add(start);
    }
  }

  async #start(): Promise<void> {
    const { signal } = this.#ending;
    const spare = new Spare(await this.supply.make(signal), signal);
    await spare.warm();
    if (!this.#isOpen)
      return this.supply.remove(spare.sandbox, { isUsed: false }).finally(spare.release);
    this.spares.add(spare);
    spare.watch(() => {
      void this.#discard(spare);
      this.#fill();
    });
    if (this.spares.size >= this.size) this.send("filled");
  }

  /** False if it is no longer there. */
  #take(spare: Spare): boolean {
    if (!this.spares.delete(spare)) return false;
    spare.release();
    if (this.spares.size < this.size) this.send("short");
    return true;
  }

  async #discard(spare: Spare): Promise<void> {
    if (this.#take(spare)) await this.supply.remove(spare.sandbox, { isUsed: false });
  }

  async #destroyAll(): Promise<void> {
    this.#ending.abort();
    this.#cancelCheck();
    const unused = [...this.spares].map((spare) => this.#discard(spare));
    await Promise.allSettled([...unused, ...this.#starting]);
    await this.supply.end().finally(() => this.runtime.closers.delete(this.#closer));
  }

  #checkLater(): void {
    this.#cancelCheck = this.runtime.settings.clock.after(CHECK_MS, async () => {
      await Promise.allSettled([...this.spares].map((spare) => spare.check()));
      this.#fill();
      if (this.#isOpen) this.#checkLater();
    });
  }
}
