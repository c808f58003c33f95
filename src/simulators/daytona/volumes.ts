import { Refusal } from "../kit/http.js";
import type { Account } from "./account.js";
import type { VolumeRecord } from "./records.js";

export interface Volume {
  readonly record: VolumeRecord;
  /** Holds its files, on the host. */
  readonly directory: string;
}

const QUOTA = 100;

/** The organization's volumes. A deleted one keeps its record. */
export class Volumes {
  readonly all = new Map<string, Volume>();
  readonly #account: Account;

  constructor(account: Account) {
    this.#account = account;
  }

  live(): Volume[] {
    return [...this.all.values()].filter(({ record }) => record.state !== "deleted");
  }

  get(id = ""): Volume {
    const volume = this.all.get(id);
    if (volume) return volume;
    throw new Refusal(404, `Volume with ID ${id} not found`);
  }

  named(name = ""): Volume {
    const volume = this.live().find(({ record }) => record.name === name);
    if (volume) return volume;
    throw new Refusal(404, `Volume with name ${name} not found`);
  }

  create(name: string): Volume {
    const { kit, id: organizationId } = this.#account;
    const live = this.live();
    if (live.length >= QUOTA) throw new Refusal(400, `Volume quota exceeded. Maximum: ${QUOTA}`);
    if (live.some(({ record }) => record.name === name)) {
      throw new Refusal(400, `Volume with name ${name} already exists`);
    }
    const now = kit.clock.iso();
    const record: VolumeRecord = {
      id: crypto.randomUUID(),
      organizationId,
      name,
      state: "pending_create",
      errorReason: null,
      createdAt: now,
      updatedAt: now,
    };
    const volume = { record, directory: kit.guests.newPath() };
    this.all.set(record.id, volume);
    kit.transitions.begin(() => this.#update(volume, { state: "ready" }));
    return volume;
  }

  remove(volume: Volume): void {
    const { kit } = this.#account;
    this.#update(volume, { state: "pending_delete" });
    kit.transitions.begin(async () => {
      this.#update(volume, { state: "deleted", name: `${volume.record.name}-deleted` });
      await kit.guests.removePath(volume.directory);
    });
  }

  #update({ record }: Volume, change: Partial<VolumeRecord>): void {
    Object.assign(record, change, { updatedAt: this.#account.kit.clock.iso() });
  }
}
