import type { TransitionEvent } from "../contract/events.js";
import type { SandboxState } from "../contract/states.js";
import type { Runtime } from "./runtime.js";
import type { SandboxActor } from "./sandbox.js";

const LONGEST_PERIOD_MS = 3_600_000;
const RESTING: readonly SandboxState[] = ["suspending", "paused", "archived", "resuming"];

/** Renews a sandbox while its client lives, so that a dead owner's sandboxes still expire. */
export class KeepAlive {
  readonly #runtime: Runtime;
  readonly #sandbox: SandboxActor;
  readonly #seconds: number;
  #timer: NodeJS.Timeout | undefined;

  constructor(runtime: Runtime, sandbox: SandboxActor, lifetimeSeconds: number) {
    this.#runtime = runtime;
    this.#sandbox = sandbox;
    this.#seconds = lifetimeSeconds;
    // A joined or slowly started sandbox may have used up much of its lifetime already.
    const leftMs = Date.parse(sandbox.record?.expiresAt ?? "") - Date.now();
    this.#schedule(Math.min(this.#periodMs, leftMs / 3 || this.#periodMs));
  }

  follow({ from, to }: TransitionEvent): void {
    if (to === "deleted") this.#cancel();
    // A resume may have set another deadline, or the provider may have refused renewals until now.
    if (to === "running" && from === "resuming") this.#schedule(0);
  }

  /** A third of the lifetime, so that renewals can fail for a while without harm. */
  get #periodMs(): number {
    return Math.min((this.#seconds * 1000) / 3, LONGEST_PERIOD_MS);
  }

  #cancel(): void {
    clearTimeout(this.#timer);
    if (this.#timer) this.#runtime.timers.delete(this.#timer);
  }

  #schedule(ms: number): void {
    this.#cancel();
    if (this.#runtime.closing || this.#sandbox.isOver) return;
    const next = (delayMs: number) => (): void => this.#schedule(delayMs);
    const tick = (): void =>
      void this.#renew().then(next(this.#periodMs), next(this.#periodMs / 4));
    this.#timer = setTimeout(tick, Math.max(0, ms)).unref();
    this.#runtime.timers.add(this.#timer);
  }

  /** Not an operation: the next renewal makes up for a lost one, and nobody waits to reconcile it. */
  async #renew(): Promise<void> {
    const { caller, session, declares } = this.#runtime;
    const sandbox = this.#sandbox;
    const { record, state } = await sandbox.refresh(undefined);
    // A lifetime that ends in deletion keeps running while the sandbox is suspended.
    const isAtRisk = declares.expiry === "deleted" && RESTING.includes(state);
    if (!record || !(sandbox.allows("renew") || state === "capturing" || isAtRisk)) return;
    const renewed = await caller.mutate(
      (call) => session.sandboxes.renew?.(record, this.#seconds, call),
      {},
    );
    if (renewed) sandbox.sight(renewed);
  }
}
