import { ignore } from "../actors/notify.js";
import type { SandboxActor } from "../actors/sandbox.js";

/** A sandbox that waits in a pool, and what shows that it still runs. */
export class Spare {
  isBeingConfirmed = false;
  #cool: (() => void) | undefined;
  #unwatch: () => void = ignore;
  #isReleased = false;

  constructor(
    readonly sandbox: SandboxActor,
    private readonly signal: AbortSignal,
  ) {}

  /** Its channel is open, and would have closed had the sandbox ended. */
  get isConnected(): boolean {
    return this.#cool !== undefined && this.sandbox.state === "running";
  }

  /** Starts the guest's helper and keeps its channel open. If that fails, the first call does it. */
  async warm(): Promise<void> {
    const { sandbox, signal } = this;
    const guest = await sandbox
      .mutateGuest(async (own, call) => (await own.warm?.(call), own), { signal })
      .catch(ignore);
    if (this.#isReleased) return;
    this.#cool ??= guest?.stayWarm?.(() => {
      this.#cool = undefined;
      this.#read().catch(ignore);
    });
  }

  /** Holds its lease, and calls `onDeath` once it is seen not to run. */
  watch(onDeath: () => void): void {
    const releaseLease = this.sandbox.lease.hold();
    const unsubscribe = this.sandbox.subscribe(
      (state) => state === "running" || queueMicrotask(onDeath),
    );
    this.#unwatch = () => (unsubscribe(), releaseLease());
  }

  async check(): Promise<void> {
    await this.#read();
    if (!this.#isReleased) await this.warm();
  }

  /** Asks the provider whether it still runs. */
  async confirm(signal: AbortSignal | undefined): Promise<boolean> {
    this.isBeingConfirmed = true;
    await this.sandbox.refresh(signal).finally(() => (this.isBeingConfirmed = false));
    return this.sandbox.state === "running";
  }

  readonly release = (): void => {
    this.#isReleased = true;
    this.#unwatch();
    this.#cool?.();
  };

  async #read(): Promise<void> {
    await this.sandbox.runtime.limits.poll(this.signal);
    await this.sandbox.refresh(this.signal);
  }
}
