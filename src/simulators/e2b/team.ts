import { randomUUID } from "node:crypto";
import { Refusal } from "../kit/http.js";
import type { Kit } from "../kit/kit.js";
import type { SimulatedResources, SimulatedSandbox } from "../kit/types.js";
import type { Switches } from "./options.js";
import { type Blueprint, hex, type Phase, Sandbox, type Template } from "./sandbox.js";

export interface Snapshot extends Template {
  /** `slug/name:default`, or `id:default` if it has no name. */
  readonly snapshotID: string;
  readonly sourceId: string;
}

export interface Volume {
  readonly volumeID: string;
  readonly name: string;
  readonly source: string;
}

/** What all teams share. */
export interface Cloud {
  readonly kit: Kit;
  /** By API key. */
  readonly teams: Map<string, Team>;
  /** The proxy finds a sandbox by its id alone. */
  readonly sandboxes: Map<string, Sandbox>;
  switches: Switches;
}

export const BASE: Template = { id: "rki5dems9wqfm4r03t7g", alias: "base" };

const PHASES: Partial<Record<Phase, SimulatedSandbox["phase"]>> = {
  running: "running",
  paused: "paused",
};

export class Team {
  readonly id = randomUUID();
  readonly slug = `team-${hex(6)}`;
  readonly cloud: Cloud;
  readonly sandboxes = new Map<string, Sandbox>();
  /** By template id. */
  readonly snapshots = new Map<string, Snapshot>();
  readonly volumes = new Map<string, Volume>();
  /** By `Idempotency-Key`. There is no answer while the first request is at work. */
  readonly keyedCreates = new Map<string, { body: string; answer?: object | Refusal }>();

  constructor(cloud: Cloud) {
    this.cloud = cloud;
  }

  issueKey(): string {
    const key = `e2b_${hex(40)}`;
    this.cloud.teams.set(key, this);
    return key;
  }

  add(blueprint: Blueprint): Sandbox {
    const registers = [this.sandboxes, this.cloud.sandboxes];
    const sandbox: Sandbox = new Sandbox(this.cloud.kit, blueprint, () => {
      for (const register of registers) register.delete(sandbox.id);
    });
    for (const register of registers) register.set(sandbox.id, sandbox);
    return sandbox;
  }

  /** The sandbox in a route's path. Another team's is answered like a dead one. */
  sandbox(text = ""): Sandbox {
    const [, id] = /^([a-z0-9]+)(?:-[^-]*)?$/.exec(text) ?? [];
    if (!id) throw new Refusal(400, "Invalid sandbox ID");
    const sandbox = this.sandboxes.get(id);
    if (sandbox && sandbox.phase !== "starting") return sandbox;
    throw missing(id);
  }

  /** By id, name or `slug/name`, with or without its tag. */
  snapshot(text: string): Snapshot | undefined {
    const name = text.toLowerCase().replace(/:default$/, "");
    return [...this.snapshots.values()].find(
      ({ id, alias }) => id === name || (alias && [alias, `${this.slug}/${alias}`].includes(name)),
    );
  }

  /** Checks that a run of this length may start. */
  admit(seconds: number): void {
    const { maxRunning = Infinity } = this.cloud.switches;
    this.checkTimeout(seconds);
    if (maxRunning === Infinity) return;
    if ([...this.sandboxes.values()].filter(({ phase }) => phase !== "paused").length >= maxRunning)
      throw new Refusal(429, `You have reached the maximum of ${maxRunning} concurrent sandboxes`);
  }

  checkTimeout(seconds: number): void {
    const { maxHours } = this.cloud.switches;
    if (seconds > maxHours * 3600)
      throw new Refusal(400, `Timeout cannot be greater than ${maxHours} hours`);
  }

  /** The deadline `seconds` from now, silently cut to the longest run. */
  deadline({ startedAt }: Sandbox, seconds: number): number {
    const { kit, switches } = this.cloud;
    return Math.min(kit.clock.now() + seconds * 1000, startedAt + switches.maxHours * 3_600_000);
  }

  resources(): SimulatedResources {
    const nativeState = "ready";
    return {
      sandboxes: Array.from(this.sandboxes.values(), ({ id, phase, blueprint, image }) => ({
        id,
        nativeState: phase,
        phase:
          phase === "paused" && image?.mode === "filesystem"
            ? "stopped"
            : (PHASES[phase] ?? "changing"),
        labels: blueprint.metadata,
      })),
      snapshots: Array.from(this.snapshots.values(), ({ snapshotID, alias = "" }) => ({
        id: snapshotID,
        name: alias,
        nativeState,
      })),
      volumes: Array.from(this.volumes.values(), ({ volumeID, name }) => ({
        id: volumeID,
        name,
        nativeState,
      })),
      images: [],
    };
  }
}

export function missing(id: string): Refusal {
  return new Refusal(404, `Sandbox "${id}" doesn't exist or you don't have access to it`);
}

export function busy({ id, phase }: Sandbox): Refusal {
  return new Refusal(409, `Sandbox "${id}" is ${phase}`);
}
