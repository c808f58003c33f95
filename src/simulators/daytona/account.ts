import { randomBytes } from "node:crypto";
import { Refusal } from "../kit/http.js";
import type { Kit } from "../kit/kit.js";
import type { Switches } from "./options.js";
import type { DaytonaPermission, DaytonaStage } from "./types.js";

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
