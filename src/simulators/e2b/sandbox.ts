import { randomBytes } from "node:crypto";
import type { Labels, Variables } from "../../contract/values.js";
import type { Machine } from "../../host/index.js";
import type { Kit } from "../kit/kit.js";
import type { Program } from "./envd/program.js";

/** The server's own states. Only `running` and `paused` ever reach a client. */
export type Phase =
  | "starting"
  | "running"
  | "snapshotting"
  | "pausing"
  | "paused"
  | "resuming"
  | "killing"
  | "gone";

export interface Template {
  readonly id: string;
  readonly alias?: string | undefined;
  /** A snapshot's saved disk, and the variables that its source had. */
  readonly disk?: string | undefined;
  readonly envVars?: Variables | undefined;
}

export interface Egress {
  readonly allowOut?: readonly string[] | undefined;
  readonly denyOut?: readonly string[] | undefined;
  readonly allowInternetAccess?: boolean | undefined;
}

export interface Blueprint {
  readonly template: Template;
  readonly metadata: Labels;
  readonly envVars: Variables;
  readonly isSecure: boolean;
  readonly isPublic: boolean;
  readonly egress: Egress;
  /** What its deadline does: kill it, or pause it and keep this much. */
  readonly autoPause: PauseMode | undefined;
  readonly mounts: readonly { name: string; path: string; source: string }[];
  readonly envdVersion: string;
}

export type PauseMode = "full" | "filesystem";

export const hex = (digits: number): string => randomBytes(digits / 2).toString("hex");

export class Sandbox {
  readonly id = `i${hex(20)}`;
  readonly accessToken = hex(64);
  readonly trafficToken = hex(64);
  readonly blueprint: Blueprint;
  readonly machine: Machine;
  /** What envd has started, by pid. */
  readonly programs = new Map<number, Program>();
  /** Open connections through the proxy, which a pause or a capture drops. */
  readonly connections = new Set<{ destroy(): unknown }>();
  phase: Phase = "starting";
  /** Resolves when the change under way has ended. */
  settled: Promise<void> = Promise.resolve();
  envVars: Variables;
  egress: Egress;
  startedAt = 0;
  endAt = 0;
  /** What a pause or a capture last wrote. Only a kill removes it. */
  image: { at: number; mode: PauseMode; disk?: string | undefined } | undefined;
  readonly #kit: Kit;
  readonly #onGone: () => void;
  #cancelExpiry: (() => void) | undefined;

  constructor(kit: Kit, blueprint: Blueprint, onGone: () => void) {
    this.#kit = kit;
    this.#onGone = onGone;
    this.blueprint = blueprint;
    this.envVars = blueprint.envVars;
    this.egress = blueprint.egress;
    this.machine = kit.guests.create({ home: "/home/user", mounts: blueprint.mounts });
  }

  /** Enters a phase, and does the work once the transition's time has passed. */
  change(phase: Phase, work: () => Promise<void>): Promise<void> {
    this.phase = phase;
    this.#disconnect();
    const done = new Promise<void>((resolve, reject) => {
      this.#kit.transitions.begin(() =>
        this.phase === phase ? work().then(resolve, reject) : resolve(),
      );
    });
    this.settled = done.catch(() => {});
    return done;
  }

  /** Begins a run, from its template or from a pause. */
  async run(seconds: number): Promise<void> {
    const { phase } = this;
    const { disk } = this.blueprint.template;
    if (phase === "starting" && disk) await this.machine.loadDisk(disk);
    await this.machine.thaw();
    if (this.phase !== phase) return;
    this.phase = "running";
    this.startedAt = this.#kit.clock.now();
    this.expireAt(this.startedAt + seconds * 1000);
  }

  expireAt(time: number): void {
    const { clock } = this.#kit;
    this.endAt = time;
    this.#cancelExpiry?.();
    this.#cancelExpiry = clock.after(time - clock.now(), () => {
      const { autoPause } = this.blueprint;
      if (this.phase === "snapshotting") void this.settled.then(() => this.expireAt(time));
      if (this.phase !== "running") return;
      return autoPause ? this.pause(autoPause) : this.lose();
    });
  }

  /** Nothing takes back a kill that has begun. */
  async pause(mode: PauseMode): Promise<void> {
    if (this.phase === "killing") return;
    this.#leave();
    await (mode === "full" ? this.machine.freeze() : this.#halt());
    await this.#saveImage(mode);
    if (this.phase === "pausing") this.phase = "paused";
  }

  async capture(destination: string): Promise<void> {
    await this.machine.saveDisk(destination);
    await this.#saveImage("full");
    if (this.phase === "snapshotting") this.phase = "running";
  }

  /** Its machine ends without a kill. If it was ever saved, that older state is what remains. */
  async lose(): Promise<void> {
    const { image } = this;
    if (!image || this.phase === "killing") return this.remove();
    this.#leave();
    await this.machine.stop();
    if (image.disk) await this.machine.loadDisk(image.disk);
    if (this.phase === "pausing") [this.phase, this.endAt] = ["paused", image.at];
  }

  async remove(): Promise<void> {
    this.#leave();
    this.phase = "gone";
    this.#onGone();
    await this.#kit.guests.remove(this.machine);
  }

  #leave(): void {
    this.phase = "pausing";
    this.endAt = this.#kit.clock.now();
    this.#cancelExpiry?.();
    this.#disconnect();
  }

  /** The server does not keep the variables, so the reboot comes up without them. */
  async #halt(): Promise<void> {
    this.envVars = {};
    await this.machine.stop();
  }

  /**
   * A sandbox that pauses at its deadline never reverts to its image, so its disk is not copied.
   */
  async #saveImage(mode: PauseMode): Promise<void> {
    const { clock, guests } = this.#kit;
    const disk = this.blueprint.autoPause ? undefined : guests.newPath();
    if (disk && this.phase !== "gone") await this.machine.saveDisk(disk);
    this.image = { at: clock.now(), mode, disk };
  }

  #disconnect(): void {
    for (const connection of this.connections) connection.destroy();
  }
}
