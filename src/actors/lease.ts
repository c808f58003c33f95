import type { SandboxRecord } from "../contract/session.js";
import type { SandboxState } from "../contract/states.js";
import { refusal } from "./failures.js";
import { ignore } from "./notify.js";
import type { ResourceActor } from "./resource.js";

/** Use extends a lease at most this many times per idle period: once a minute by default. */
const EXTENSIONS_PER_LEASE = 15;
/** While something is held open it is extended this many times per period, so some may fail. */
const HELD_EXTENSIONS_PER_LEASE = 3;
/** How long `close()` waits for an extension that is under way. */
const CLOSING_SECONDS = 5;

interface Hold {
  readonly recheck: (() => Promise<unknown>) | undefined;
}

/** Extends a sandbox's lease while this client uses it. It does nothing for a named lifetime. */
export class LeaseKeeper {
  readonly #holds = new Set<Hold>();
  #extendedAt = -Infinity;
  #usedAt = -Infinity;
  #hasFailed = false;
  #cancelTimer: (() => void) | undefined;
  #lastChange: Promise<unknown> | undefined;

  constructor(private readonly sandbox: ResourceActor<SandboxState, SandboxRecord>) {}

  /** A create or resume is about to start the lease afresh. */
  restarting(): void {
    this.#extendedAt = this.sandbox.runtime.settings.clock.now();
    this.#hasFailed = false;
  }

  /** Counts as use. If an extension is due, it is sent in the background. */
  touch(): void {
    const { clock } = this.sandbox.runtime.settings;
    if (this.#leaseMs === 0) return;
    this.#usedAt = clock.now();
    // The system's clock may have been set back.
    if (Math.abs(this.#usedAt - this.#extendedAt) >= this.#leaseMs / EXTENSIONS_PER_LEASE)
      clock.run(() => this.#extend());
  }

  /**
   * Counts as use until the returned function is called. `recheck` runs before each extension, so
   * that a holder can find out that it has ended, such as a process that has exited.
   */
  hold(recheck?: () => Promise<unknown>): () => void {
    if (this.#leaseMs === 0) return ignore;
    const hold = { recheck };
    this.#holds.add(hold);
    this.touch();
    this.#wakeIn(this.#leaseMs / HELD_EXTENSIONS_PER_LEASE);
    return () => {
      if (this.#holds.delete(hold)) this.touch();
    };
  }

  /** Counts as use until the work settles. */
  during<T>(work: Promise<T>): Promise<T> {
    return this.#leaseMs === 0 ? work : work.finally(this.hold());
  }

  /**
   * Runs one lifecycle change at a time: an extension that arrived after a suspend or renewal would
   * undo its timers.
   */
  exclusively<T>(change: () => Promise<T>): Promise<T> {
    const done = this.#lastChange?.then(change) ?? change();
    const last: Promise<unknown> = done.catch(ignore).then(() => {
      if (this.#lastChange === last) this.#lastChange = undefined;
    });
    this.#lastChange = last;
    return done;
  }

  get #leaseMs(): number {
    return (this.sandbox.record?.lease?.idleSeconds ?? 0) * 1000;
  }

  get #isAwake(): boolean {
    const { state } = this.sandbox;
    return state === "running" || state === "capturing";
  }

  /** One timer at most. It is left to run out, so that a burst of calls does not set one each. */
  #wakeIn(ms: number): void {
    this.#cancelTimer ??= this.sandbox.runtime.settings.clock.after(ms, async () => {
      this.#cancelTimer = undefined;
      if (this.#leaseMs === 0 || this.sandbox.runtime.closing || this.sandbox.isOver) return;
      const holders = this.#isAwake ? [...this.#holds] : [];
      await Promise.allSettled(holders.map(async ({ recheck }) => recheck?.()));
      const { clock } = this.sandbox.runtime.settings;
      if (this.#holds.size > 0) {
        this.#wakeIn(this.#leaseMs / HELD_EXTENSIONS_PER_LEASE);
        this.touch();
      }
      if (this.#hasFailed && clock.now() - this.#usedAt < this.#leaseMs) await this.#extend();
    });
  }

  async #extend(): Promise<void> {
    const { runtime } = this.sandbox;
    if (!this.#isAwake || runtime.closing) return;
    this.restarting();
    const extension = this.exclusively(() => this.#send()).catch(() => {
      this.#hasFailed = true;
      this.#cancelTimer?.();
      this.#cancelTimer = undefined;
      this.#wakeIn(this.#leaseMs / EXTENSIONS_PER_LEASE);
    });
    const limit = { seconds: CLOSING_SECONDS, error: () => refusal("TIMEOUT", "Not extended.") };
    runtime.cleanUp(() => runtime.caller.scoped(undefined, () => extension, limit));
    await extension;
  }

  /** Reads first, since another client may have named a deadline or suspended it. */
  async #send(): Promise<void> {
    const { session, declares } = this.sandbox.runtime;
    await this.sandbox.mutate(async (call) => {
      const record = await session.sandboxes.get(this.sandbox.id, call);
      const isRunning = record && declares.states[record.nativeState] === "running";
      if (record?.lease && isRunning && this.#isAwake)
        await session.sandboxes.extendLease?.(record, record.lease, call);
    });
  }
}
