import { randomUUID } from "node:crypto";
import type { HostMount, Machine } from "../../host/index.js";
import type { Kit } from "../kit/kit.js";
import type { SimulatedSandbox } from "../kit/types.js";
import { type Org, ZONE } from "./account.js";
import type { Labels } from "./labels.js";
import { type ReplyOf, Status } from "./protocol.js";

export const GiB = 2 ** 30;
export const HOME = "/home/boxd";

const PHASES = {
  pending: "changing",
  starting: "changing",
  running: "running",
  suspended: "paused",
  standby: "paused",
  hibernated: "paused",
  stopped: "stopped",
  failed: "failed",
  destroyed: "changing",
} as const;

export type VmStatus = keyof typeof PHASES;

export interface Mounted extends HostMount {
  readonly diskId: string;
}

export interface VmSpec {
  readonly name: string;
  readonly org: Org;
  readonly image: string;
  readonly os: string;
  readonly vcpu: number;
  readonly isolated: boolean;
  readonly mounts: readonly Mounted[];
  readonly source?: { kind: "snapshot"; id: string; name: string; version: number };
}

const nothing = (): void => {};

/** One microVM: its record, its timers and its guest. */
export class Vm {
  readonly id = randomUUID();
  readonly spec: VmSpec;
  readonly guest: Machine;
  status: VmStatus = "pending";
  labels: Labels = {};
  botProtection = "on";
  /** Seconds without traffic, or 0 for never. */
  readonly idle = { suspend: 30, hibernate: 14_400 };
  /** Ports, by the route's name. */
  readonly routes = new Map<string, number>();
  /** Where the default route points. Undefined while it follows listeners. */
  pinnedPort: number | undefined;
  ssh = true;
  /** Recorded only: these guests have no network. */
  egressAllow: string[] = [];
  /** A destroy has been accepted. Nothing on the wire shows it until it is done. */
  doomed = false;
  deleteAt = 0;
  readonly #kit: Kit;
  readonly #agentLagMs: number;
  readonly #onGone: () => void;
  readonly #createdAt: number;
  #agentUpAt = 0;
  #cancelTransition = nothing;
  #cancelExpiry = nothing;
  #cancelIdle = nothing;

  constructor(kit: Kit, spec: VmSpec, agentLagMs: number, onGone: () => void) {
    this.#kit = kit;
    this.spec = spec;
    this.#agentLagMs = agentLagMs;
    this.#onGone = onGone;
    this.#createdAt = kit.clock.now();
    this.guest = kit.guests.create({ home: HOME, mounts: spec.mounts });
  }

  get isAsleep(): boolean {
    return PHASES[this.status] === "paused";
  }

  require(...allowed: readonly VmStatus[]): this {
    if (allowed.includes(this.status)) return this;
    throw new Status("FAILED_PRECONDITION", `VM is ${this.status}, not ${allowed.join(" or ")}`);
  }

  /** `prepare` fills the disk first. */
  boot(prepare?: () => Promise<void>): void {
    this.#enter("starting");
    this.#cancelTransition = this.#kit.transitions.begin(async () => {
      await prepare?.();
      if (this.status !== "starting") return;
      this.#agentUpAt = this.#kit.clock.now() + this.#agentLagMs;
      await this.run();
    });
  }

  run(): Promise<void> {
    this.#enter("running");
    return this.guest.thaw();
  }

  sleep(status: "suspended" | "standby" | "hibernated"): Promise<void> {
    this.#enter(status);
    return this.guest.freeze();
  }

  halt(status: "stopped" | "failed"): Promise<void> {
    this.#enter(status);
    return this.guest.stop();
  }

  async remove(): Promise<void> {
    if (this.status === "destroyed") return;
    this.#enter("destroyed");
    this.#cancelExpiry();
    this.#onGone();
    await this.#kit.guests.remove(this.guest);
  }

  /** Replaces the deadline. 0 removes it. */
  expireAfter(seconds: number): void {
    const { clock } = this.#kit;
    this.#cancelExpiry();
    this.deleteAt = seconds > 0 ? clock.now() + seconds * 1000 : 0;
    this.#cancelExpiry = seconds > 0 ? clock.after(seconds * 1000, () => this.remove()) : nothing;
  }

  /** Starts the idle timers again. Only traffic does so, however busy the guest is. */
  touch(): void {
    const { suspend, hibernate } = this.idle;
    const suspends = this.status === "running" && suspend > 0;
    const hibernates = ["running", "suspended", "standby"].includes(this.status) && hibernate > 0;
    this.#cancelIdle();
    this.#cancelIdle = nothing;
    if (!suspends && !hibernates) return;
    this.#cancelIdle = this.#kit.clock.after((suspends ? suspend : hibernate) * 1000, () =>
      this.sleep(suspends ? "standby" : "hibernated"),
    );
  }

  /** Traffic on an open stream. It wakes a machine that fell asleep by itself, but not a paused one. */
  async notice(): Promise<void> {
    if (this.status === "standby" || this.status === "hibernated") await this.run();
    else this.touch();
  }

  /** The guest, for a command, a file call or a visitor, which wakes it unless told not to. */
  async reach({ wakes = true } = {}): Promise<Machine> {
    if (wakes && this.isAsleep) await this.run();
    this.require("starting", "running");
    if (this.status === "starting" || this.#kit.clock.now() < this.#agentUpAt)
      throw new Status("UNAVAILABLE", "cannot connect to VM agent: connection refused");
    this.touch();
    return this.guest;
  }

  summary(): SimulatedSandbox {
    const phase = this.doomed ? "changing" : PHASES[this.status];
    return { id: this.id, nativeState: this.status, phase, labels: { ...this.labels } };
  }

  toWire(): ReplyOf<"getVm"> {
    const { name, org, image, os, vcpu, isolated, source } = this.spec;
    return {
      name,
      os,
      vcpu,
      isolated,
      vmId: this.id,
      imageRef: image,
      status: this.status,
      labels: { ...this.labels },
      memoryBytes: vcpu * 4 * GiB,
      diskBytes: 100 * GiB,
      // `org` and `orgId` stay empty: they only say that a machine is shared.
      billingOrgId: org?.id,
      billingOrg: org?.name,
      accessDomain: ZONE,
      createdAt: Math.floor(this.#createdAt / 1000),
      deleteAtMs: this.deleteAt,
      autoSuspendTimeoutSecs: this.idle.suspend,
      autoHibernateTimeoutSecs: this.idle.hibernate,
      botProtection: this.botProtection !== "off",
      botProtectionMode: this.botProtection,
      sshDisabled: !this.ssh,
      egressAllow: this.egressAllow,
      sourceInfo: source,
    };
  }

  #enter(status: VmStatus): void {
    this.#cancelTransition();
    this.status = status;
    this.touch();
  }
}
