import type { TransitionEvent } from "../contract/events.js";
import type { SandboxRecord } from "../contract/session.js";
import type { SandboxState } from "../contract/states.js";
import type { LeaseKeeper } from "./lease.js";
import type { ResourceActor } from "./resource.js";

type Sandbox = ResourceActor<SandboxState, SandboxRecord> & { readonly lease: LeaseKeeper };

const PERIODS_PER_LIFETIME = 3;
const LONGEST_PERIOD_MS = 3_600_000;
const RESTING: readonly SandboxState[] = ["suspending", "paused", "archived", "resuming"];

/** Whether a deadline `seconds` from now would come before the one that the sandbox has. */
export function outlasts({ runtime, record }: Sandbox, seconds: number): boolean {
  return Date.parse(record?.expiresAt ?? "") > runtime.settings.clock.now() + seconds * 1000;
}

/** Renews a sandbox while its client lives, so that a dead owner's sandboxes still expire. */
export class KeepAlive {
  #isStopped = false;
  #misses = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly seconds: number,
  ) {
    // A joined or slowly started sandbox may have used up much of its lifetime already.
    const leftMs = Date.parse(sandbox.record?.expiresAt ?? "") - Date.now();
    this.#schedule(Math.min(this.#periodMs, leftMs / 3 || this.#periodMs));
  }

  follow({ from, to, step }: TransitionEvent): void {
    if (step === "confirmed") this.#cancel();
    // A resume may have set another deadline, or the provider may have refused renewals until now.
    if (to === "running" && from === "resuming") this.#schedule(0);
  }

  stop(): void {
    this.#isStopped = true;
    this.#cancel();
  }

  /** A third of the lifetime, so that renewals can fail for a while without harm. */
  get #periodMs(): number {
    const seconds = this.sandbox.record?.lease?.idleSeconds ?? this.seconds;
    return Math.min((seconds * 1000) / PERIODS_PER_LIFETIME, LONGEST_PERIOD_MS);
  }

  #cancel(): void {
    clearTimeout(this.#timer);
    if (this.#timer) this.sandbox.runtime.timers.delete(this.#timer);
  }

  #schedule(ms: number): void {
    this.#cancel();
    // "Not found" may be wrong, so renewals stop only after it has lasted about a lifetime.
    this.#misses = this.sandbox.isOver ? this.#misses + 1 : 0;
    const isGone = this.sandbox.step === "confirmed" || this.#misses > PERIODS_PER_LIFETIME;
    if (this.#isStopped || this.sandbox.runtime.closing || isGone) return;
    const next = (delayMs: number) => (): void => this.#schedule(delayMs);
    const tick = (): void =>
      void this.#renew().then(next(this.#periodMs), next(this.#periodMs / 4));
    this.#timer = setTimeout(tick, Math.max(0, ms)).unref();
    this.sandbox.runtime.timers.add(this.#timer);
  }

  /** Not an operation: the next renewal makes up for a lost one, and nobody waits to reconcile it. */
  async #renew(): Promise<void> {
    const { sandbox, seconds } = this;
    const { session, declares } = sandbox.runtime;
    const { record, state } = await sandbox.refresh();
    if (record?.lease) return sandbox.lease.touch();
    if (outlasts(sandbox, seconds)) return;
    // A lifetime that ends in deletion keeps running while the sandbox is suspended.
    const isAtRisk = declares.expiry === "deleted" && RESTING.includes(state);
    if (!record || !(sandbox.allows("renew") || state === "capturing" || isAtRisk)) return;
    const renewed = await sandbox.mutate((call) =>
      session.sandboxes.renew?.(record, seconds, call),
    );
    if (renewed) sandbox.sight(renewed);
  }
}
