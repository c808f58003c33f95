import { randomBytes } from "node:crypto";
import { Refusal } from "../kit/http.js";
import type { Kit } from "../kit/kit.js";
import type { Switches } from "./options.js";
import type { DaytonaPermission, DaytonaStage } from "./types.js";

const LARGEST = { cpu: 4, memory: 8, disk: 10 };

export class StartFailure extends Error {
  readonly recoverable: boolean;

  constructor(reason: string, recoverable: boolean) {
    super(reason);
    this.recoverable = recoverable;
  }
}

/** The one organization that a simulator serves. */
export class Account {
  readonly kit: Kit;
  readonly createdAt: string;
  switches: Switches;
  readonly #keys = new Set<string>();
  readonly #doomed: DaytonaStage[] = [];

  constructor(kit: Kit, switches: Switches) {
    this.kit = kit;
    this.switches = switches;
    this.createdAt = kit.clock.iso();
  }

  get id(): string {
    return this.switches.organizationId;
  }

  get isOlder(): boolean {
    return this.switches.server === "older";
  }

  get version(): string {
    return this.isOlder ? "0.190.0" : "0.227.3";
  }

  issueKey(): string {
    const key = `dtn_${randomBytes(32).toString("hex")}`;
    this.#keys.add(key);
    return key;
  }

  accepts(authorization: string | undefined): boolean {
    return this.#keys.has(/^Bearer (.+)/.exec(authorization ?? "")?.[1] ?? "");
  }

  require(permission: DaytonaPermission): void {
    if (!this.switches.permissions.includes(permission)) throw new Refusal(403, "Access denied");
  }

  region(wanted = this.switches.regions[0]): string {
    if (this.switches.regions.includes(wanted)) return wanted;
    throw new Refusal(404, `Region ${wanted} not found`);
  }

  /** Create, start and recover all make this check. */
  checkLasting(autoDeleteInterval: number): void {
    if (!this.switches.ephemeralOnly || autoDeleteInterval === 0) return;
    throw new Refusal(400, "Only ephemeral sandboxes are permitted in this region");
  }

  checkSize(size: Partial<Record<keyof typeof LARGEST, number | undefined>>): void {
    for (const name of ["cpu", "memory", "disk"] as const) {
      if ((size[name] ?? 0) <= LARGEST[name]) continue;
      const excess = `exceeds maximum allowed per sandbox (${LARGEST[name]})`;
      throw new Refusal(400, `${name} request ${size[name]} ${excess}`);
    }
  }

  /** Uses up one `failNext` of a start, and gives what that start then throws. */
  startFailure(): StartFailure | undefined {
    if (this.fails("start:disk-full"))
      return new StartFailure("write /var/lib/docker: disk quota exceeded", true);
    if (this.fails("start:timeout"))
      return new StartFailure("Timeout while starting sandbox", true);
    if (this.fails("start"))
      return new StartFailure("The runner could not start the sandbox", false);
    return undefined;
  }

  failNext(stage: DaytonaStage): void {
    this.#doomed.push(stage);
  }

  /** Uses up one `failNext`. */
  fails(stage: DaytonaStage): boolean {
    const index = this.#doomed.indexOf(stage);
    if (index >= 0) this.#doomed.splice(index, 1);
    return index >= 0;
  }
}
