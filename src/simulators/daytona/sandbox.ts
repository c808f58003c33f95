import { randomBytes } from "node:crypto";
import type { Machine } from "../../host/index.js";
import { type Account, StartFailure } from "./account.js";
import type { DesiredState, SandboxRecord, SandboxState } from "./records.js";

/** Hears of every change to a record. `previous` is the state before it. */
export type ChangeListener = (sandbox: Sandbox, previous: SandboxState) => void;

const MINUTE_MS = 60_000;
/** How long the proxy caches a credential that worked. */
export const PROXY_MEMORY_MS = 2 * MINUTE_MS;

/** One sandbox: its record, its guest, and the transitions and timers that move it. */
export class Sandbox {
  readonly record: SandboxRecord;
  readonly machine: Machine;
  /** The record's variables, over those that its snapshot kept. */
  readonly env: Readonly<Record<string, string>>;
  /** The toolbox requests that are still open. */
  readonly proxied = new Set<{ readonly isActivity: boolean; end(): void }>();
  /** When the proxy last let a request through. */
  lastProxiedAt = -Infinity;
  /** Until when the proxy holds on to an access check that failed. */
  deniedUntil = -Infinity;
  token = newToken();
  readonly #account: Account;
  readonly #onChange: ChangeListener;
  readonly #waiters: (() => void)[] = [];
  readonly #tokensSeen = new Map<string, number>();
  #turn = 0;
  #cancelStep: (() => void) | undefined;
  #cancelTimer: (() => void) | undefined;
  #settledAt = 0;

  constructor(
    account: Account,
    parts: Pick<Sandbox, "record" | "machine" | "env">,
    onChange: ChangeListener,
  ) {
    this.record = parts.record;
    this.machine = parts.machine;
    this.env = parts.env;
    this.#account = account;
    this.#onChange = onChange;
  }

  get isChanging(): boolean {
    return this.#cancelStep !== undefined;
  }

  get hasFailed(): boolean {
    return this.record.state === "error" || this.record.state === "build_failed";
  }

  /** Whether its daemon answers. */
  get isUp(): boolean {
    const { state, desiredState } = this.record;
    return desiredState === "started" && (state === "started" || state === "snapshotting");
  }

  acceptsToken(token: string | undefined): boolean {
    const now = this.#account.kit.clock.now();
    if (token === this.token) this.#tokensSeen.set(token, now);
    return now - (this.#tokensSeen.get(token ?? "") ?? -Infinity) < PROXY_MEMORY_MS;
  }

  /** Resets the idle time. */
  touch(): void {
    this.record.lastActivityAt = this.#account.kit.clock.iso();
  }

  update(change: Partial<SandboxRecord>): void {
    const previous = this.record.state;
    Object.assign(this.record, change, { updatedAt: this.#account.kit.clock.iso() });
    if (this.record.state !== previous) this.touch();
    if (!this.isUp) for (const call of this.proxied) call.end();
    this.#armTimer();
    this.#onChange(this, previous);
  }

  /**
   * Shows each state of `via` in turn, does the work, and settles. A transition under way is
   * abandoned. Work that throws leaves the sandbox in `error`, with the message as its reason.
   */
  move(via: readonly SandboxState[], to: DesiredState, work: () => Promise<void> | void): void {
    const { transitions, settings } = this.#account.kit;
    const turn = this.#abandon();
    const step = ([state, ...rest]: readonly SandboxState[]): void | Promise<void> => {
      if (!state) return this.#finish(turn, to, work);
      this.#cancelStep = transitions.begin(() => step(rest), settings.transitionMs / via.length);
      this.update({ state, desiredState: to });
    };
    void step(via);
  }

  /** Like `move`, but immediate, even while transitions are held. */
  async jump(to: DesiredState, work: () => Promise<void> | void): Promise<void> {
    const turn = this.#abandon();
    this.#cancelStep = () => {};
    this.update({ desiredState: to });
    await this.#finish(turn, to, work);
  }

  /** Resolves when the transition under way ends, or after the time that a reply may be held. */
  held(): Promise<void> {
    const { kit, switches } = this.#account;
    if (!this.isChanging || switches.holdSeconds === 0) return Promise.resolve();
    return new Promise((resolve) => {
      const cancel = kit.clock.after(switches.holdSeconds * 1000, resolve);
      this.onceSettled(() => {
        cancel();
        resolve();
      });
    });
  }

  onceSettled(listener: () => void): void {
    this.#waiters.push(listener);
  }

  start(): void {
    const { state } = this.record;
    const failure = this.#account.startFailure();
    if (state !== "paused") this.token = newToken();
    const via =
      state === "paused" ? "resuming" : state.startsWith("archiv") ? "restoring" : "starting";
    this.move(this.#leaving(via), "started", async () => {
      if (failure) throw failure;
      await this.machine.thaw();
    });
  }

  stop(): void {
    if (this.record.autoDeleteInterval === 0) this.destroy();
    else this.move(this.#leaving("stopping"), "stopped", () => this.machine.stop());
  }

  pause(): void {
    this.move(["pausing"], "paused", () => this.machine.freeze());
  }

  archive(): void {
    this.move(["archiving"], "archived", () => {});
  }

  destroy(): void {
    const { kit } = this.#account;
    const fails = this.#account.fails("delete");
    this.record.name = `DESTROYED_${this.record.name}_${kit.clock.now()}`;
    this.move(this.#leaving("destroying"), "destroyed", async () => {
      if (fails) throw new Error("The runner could not remove the sandbox");
      await kit.guests.remove(this.machine);
    });
  }

  /** `paused`, `archived` and `error` go on showing for a while after a call has been accepted. */
  #leaving(via: SandboxState): SandboxState[] {
    const { state } = this.record;
    return state === "paused" || state === "archived" || state === "error" ? [state, via] : [via];
  }

  #abandon(): number {
    this.#cancelStep?.();
    return ++this.#turn;
  }

  async #finish(turn: number, to: DesiredState, work: () => Promise<void> | void): Promise<void> {
    let end: Partial<SandboxRecord> = { state: to, errorReason: undefined, recoverable: false };
    try {
      await work();
    } catch (error) {
      const state = this.record.state === "building_snapshot" ? "build_failed" : "error";
      const recoverable = error instanceof StartFailure && error.recoverable;
      end = { state, errorReason: (error as Error).message, recoverable };
    }
    if (turn !== this.#turn) return;
    this.#cancelStep = undefined;
    if (to !== "archived") this.#settledAt = this.#account.kit.clock.now();
    this.update(end);
    for (const release of this.#waiters.splice(0)) release();
  }

  #armTimer(): void {
    this.#cancelTimer?.();
    const next = this.#nextDeadline();
    if (!next) return;
    const { clock } = this.#account.kit;
    this.#cancelTimer = clock.after(next.at - clock.now(), () => {
      // Activity moves the idle deadline without resetting the timer, so look again.
      if ([...this.proxied].some((call) => call.isActivity)) this.touch();
      const due = this.#nextDeadline();
      if (due && due.at <= clock.now()) due.act();
      else this.#armTimer();
    });
  }

  #nextDeadline(): { at: number; act: () => void } | undefined {
    const { record } = this;
    if (record.desiredState === "destroyed") return undefined;
    const deadlines: { at: number; act: () => void }[] = [];
    const add = (minutes: number, since: number, act: () => void): void => {
      if (minutes > 0) deadlines.push({ at: since + minutes * MINUTE_MS, act });
    };
    if (record.autoDestroyAt) {
      deadlines.push({ at: Date.parse(record.autoDestroyAt), act: () => this.destroy() });
    }
    if (!this.isChanging && record.state === "started") {
      const idleSince = Date.parse(record.lastActivityAt);
      add(record.autoStopInterval, idleSince, () => this.stop());
      add(record.autoPauseInterval, idleSince, () => this.pause());
    } else if (!this.isChanging && ["stopped", "archived"].includes(record.state)) {
      add(record.autoDeleteInterval, this.#settledAt, () => this.destroy());
      if (record.state === "stopped") {
        add(record.autoArchiveInterval, this.#settledAt, () => this.archive());
      }
    }
    return deadlines.sort((left, right) => left.at - right.at)[0];
  }
}

function newToken(): string {
  return randomBytes(16).toString("hex");
}
