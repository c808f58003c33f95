// One sandbox's life, as Boat runs it.
import { randomInt } from "node:crypto";
import type { Machine } from "../../host/index.js";
import type { Task } from "../kit/clock.js";
import type { Kit } from "../kit/kit.js";
import { archive } from "./disk.js";
import { BoatRefusal, hex, notFound } from "./envelopes.js";
import type { Switches } from "./switches.js";

export type Size = "small" | "default" | "large" | "xlarge";
type Strings = Readonly<Record<string, string>>;

export interface Blueprint {
  readonly name: string;
  readonly type: Size;
  readonly labels: Strings;
  readonly env: Strings;
  /** Null for `noEnv`. */
  readonly environment: string | null;
  readonly snapshots: boolean;
  readonly monitoring: boolean;
  /** Null for a personal sandbox. */
  readonly visibility: "shared" | "private" | null;
  /** Made by another member of the organization. */
  readonly foreign: boolean;
}

export interface StopOperation {
  readonly id: string;
  status: "pending" | "failing" | "completed" | "superseded";
  readonly requestedAt: string;
  lastAttemptAt: string | null;
  error: string | null;
  endedAt: string | null;
  forced: boolean;
}

/** What a sandbox needs of its account. */
interface Account {
  readonly kit: Kit;
  readonly switches: Switches;
  remove(sandbox: Sandbox): Promise<void>;
}

const ID_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz";
const STOP_RETRY_MS = 30_000;
const STARTING_HOLD_MS = 60_000;
const RECOVER_GAP_MS = 600_000;
const DAY_MS = 86_400_000;

export class Sandbox {
  readonly id = `bx_${Array.from({ length: 8 }, () => ID_ALPHABET[randomInt(31)]).join("")}`;
  readonly blueprint: Blueprint;
  readonly machine: Machine;
  readonly createdAt: number;
  state: "provisioning" | "cloning" | "idle" | "archiving" | "archived" | "error" | "cancelled" =
    "provisioning";
  name: string;
  error: string | null = null;
  ttlSeconds: number | null = null;
  archiveAfter: string | null = null;
  stoppedAt: number | undefined;
  stop: StopOperation | null = null;
  /** The API no longer shows it, though its machine may still be there. */
  deleted = false;
  /** How often it has come up. */
  boots = 0;
  readonly #account: Account;
  readonly #held = new Set<() => void>();
  #restoringUntil = 0;
  #recoveredAt = -Infinity;
  /** Counts transitions, so that one which was superseded while it waited can detect that. */
  #move = 0;
  #cancelMove: (() => void) | undefined;
  #cancelExpiry: (() => void) | undefined;

  constructor(account: Account, blueprint: Blueprint) {
    this.#account = account;
    this.blueprint = blueprint;
    this.name = blueprint.name;
    this.machine = account.kit.guests.create({ home: "/home/user" });
    this.createdAt = account.kit.clock.now();
  }

  get isStarting(): boolean {
    return this.state === "provisioning" || this.state === "cloning";
  }

  get dataExpiredAt(): number | undefined {
    const at = (this.stoppedAt ?? Infinity) + 14 * DAY_MS;
    return at <= this.#account.kit.clock.now() ? at : undefined;
  }

  /** What its commands see. */
  get env(): Strings {
    const { environment, env } = this.blueprint;
    const attached = environment === null ? {} : this.#account.switches.environments[environment];
    return { ...attached, ...env, BOAT_ID: this.id };
  }

  /** Counts from now. The value is stored, and a resume without its own uses it again. */
  setTtl(seconds: number | null): void {
    const { clock } = this.#account.kit;
    this.#cancelExpiry?.();
    this.ttlSeconds = seconds;
    this.archiveAfter = seconds === null ? null : clock.iso(seconds * 1000);
    if (seconds === null) return;
    this.#cancelExpiry = clock.after(seconds * 1000, () => {
      if (this.state === "idle" || this.isStarting) this.#beginArchiving();
    });
  }

  /** `loading` is the copy of a snapshot's disk, if it starts from one. */
  boot(loading: Promise<void> | undefined): void {
    const ending = this.#account.switches.createsEnd;
    this.#begin(loading ? "cloning" : "provisioning", async (isCurrent) => {
      await loading;
      if (!isCurrent()) return;
      if (ending === "ready") return this.#comeUp(loading !== undefined);
      this.error = ending === "error" ? "The machine failed to boot." : "No machine was available.";
      this.enter(ending);
    });
  }

  requestStop(forced: boolean): StopOperation {
    const requestedAt = this.#account.kit.clock.iso();
    const open = this.#openStop;
    const fresh = { id: `stop_${hex(16)}`, status: "pending", requestedAt, forced } as const;
    const stop = open ?? { ...fresh, lastAttemptAt: null, error: null, endedAt: null };
    this.stop = stop;
    stop.forced ||= forced;
    if (!open || forced) this.#beginArchiving();
    return stop;
  }

  resume(ttlSeconds: number | null): void {
    this.#endStop("superseded");
    this.stoppedAt = undefined;
    this.error = null;
    this.setTtl(ttlSeconds);
    this.#begin("provisioning", () => this.#comeUp(true));
  }

  /** Power-cycles a failed machine, which is kept for 3 days. It shows as failed until it is up. */
  recover(): void {
    const now = this.#account.kit.clock.now();
    if (this.state === "idle") throw new BoatRefusal(409, "sandbox_is_reachable", "It answers.");
    if (this.state !== "error" || now - (this.stoppedAt ?? -Infinity) >= 3 * DAY_MS)
      throw new BoatRefusal(409, "no_machine", "The sandbox has no machine. Resume it.");
    if (now - this.#recoveredAt < RECOVER_GAP_MS)
      throw new BoatRefusal(409, "too_soon", "Another recover began within 10 minutes.");
    this.#recoveredAt = now;
    this.#begin("error", () => {
      this.stoppedAt = undefined;
      this.error = null;
      this.#comeUp(false);
    });
  }

  /** Stops at once, whatever was under way. */
  async halt(state: "archived" | "error"): Promise<void> {
    const { kit, switches } = this.#account;
    this.enter("archiving");
    const move = this.#move;
    await archive(kit.guests, this.machine);
    if (move !== this.#move) return;
    this.#cancelExpiry?.();
    this.#endStop("completed");
    this.error = state === "error" ? "The machine stopped responding." : null;
    this.stoppedAt = kit.clock.now();
    this.enter(state);
    if (state === "archived" && switches.zeroDataRetention) await this.#account.remove(this);
  }

  /** Drops whatever was under way. */
  enter(state: Sandbox["state"]): void {
    this.#cancelMove?.();
    this.#move += 1;
    this.state = state;
    for (const release of this.#held) release();
  }

  markDeleted(): void {
    this.deleted = true;
    this.#cancelExpiry?.();
    this.enter(this.state);
  }

  /** Holds a call to the guest while the sandbox starts, and refuses it if it cannot be served. */
  async admit(call: "command" | "file"): Promise<void> {
    if (this.isStarting) await this.#hold();
    const { state } = this;
    if (this.deleted || state === "cancelled") throw notFound("Sandbox");
    const retryable = { details: { retryable: true } };
    if (this.isStarting)
      throw new BoatRefusal(409, "sandbox_starting", "The sandbox is still starting.", retryable);
    if (state === "archived")
      throw new BoatRefusal(409, "machine_not_running", "The machine is not running.");
    if (state === "error" || (state === "archiving" && call === "command")) {
      const details = { state, retryable: false };
      throw new BoatRefusal(409, "sandbox_not_ready", `The sandbox is ${state}.`, { details });
    }
    if (this.#account.kit.clock.now() < this.#restoringUntil)
      throw new BoatRefusal(502, "sandbox_direct_failed", "sandbox_restoring", retryable);
  }

  get #openStop(): StopOperation | undefined {
    return this.stop?.endedAt === null ? this.stop : undefined;
  }

  #hold(): Promise<void> {
    return new Promise((resolve) => {
      const release = (): void => {
        cancel();
        this.#held.delete(release);
        resolve();
      };
      const cancel = this.#account.kit.clock.after(STARTING_HOLD_MS, release);
      this.#held.add(release);
    });
  }

  #begin(state: Sandbox["state"], finish: (isCurrent: () => boolean) => ReturnType<Task>): void {
    this.enter(state);
    const move = this.#move;
    this.#cancelMove = this.#account.kit.transitions.begin(() => finish(() => move === this.#move));
  }

  #comeUp(fromDisk: boolean): void {
    const { kit, switches } = this.#account;
    if (fromDisk) this.#restoringUntil = kit.clock.now() + switches.restoringMs;
    this.boots += 1;
    this.enter("idle");
  }

  #beginArchiving(): void {
    this.#begin("archiving", () => this.#trySaving());
  }

  /** A failed save leaves the sandbox up. Boat keeps trying, and after three days forces the stop. */
  #trySaving(): ReturnType<Task> {
    const { kit, switches } = this.#account;
    const stop = this.#openStop;
    if (stop) {
      stop.lastAttemptAt = kit.clock.iso();
      stop.forced ||= kit.clock.now() - Date.parse(stop.requestedAt) >= 3 * DAY_MS;
    }
    if (!switches.savesFail || stop?.forced) return this.halt("archived");
    if (stop) Object.assign(stop, { status: "failing", error: "The disk could not be saved." });
    this.enter("idle");
    this.#cancelMove = kit.transitions.begin(() => this.#trySaving(), STOP_RETRY_MS);
  }

  #endStop(status: "completed" | "superseded"): void {
    const stop = this.#openStop;
    if (stop) Object.assign(stop, { status, error: null, endedAt: this.#account.kit.clock.iso() });
  }
}
