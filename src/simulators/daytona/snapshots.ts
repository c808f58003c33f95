import type { Machine } from "../../host/index.js";
import { Refusal } from "../kit/http.js";
import type { Account } from "./account.js";
import type { SnapshotRecord, WarmPoolRecord } from "./records.js";

export interface Snapshot {
  readonly record: SnapshotRecord;
  /** For a capture: where its disk is, and the variables that it kept. */
  readonly contents?: { readonly disk: string; readonly env: Readonly<Record<string, string>> };
  /** For a Dockerfile: what its build prints, and why it fails if it does. */
  readonly build?: { readonly lines: readonly string[]; readonly failure?: string } | undefined;
  /** Settles when no sandbox is copying the disk. */
  readers?: Promise<void>;
  deactivatedAt?: number;
}

type Draft = Pick<SnapshotRecord, "name" | "sandboxClass" | "regionIds" | "cpu" | "mem" | "disk"> &
  Partial<SnapshotRecord>;

const STOCK_SIZES = {
  small: { cpu: 1, mem: 1, disk: 3 },
  medium: { cpu: 2, mem: 4, disk: 8 },
  large: { cpu: 4, mem: 8, disk: 10 },
};

const UNUSED_LIMIT_MS = 14 * 86_400_000;

/** Daytona's stock snapshots, the organization's own, and its warm pools. */
export class Snapshots {
  readonly own = new Map<string, Snapshot>();
  readonly general: Snapshot[] = [];
  readonly pools = new Map<string, WarmPoolRecord>();
  readonly #account: Account;

  constructor(account: Account) {
    this.#account = account;
    for (const [size, resources] of Object.entries(STOCK_SIZES)) {
      for (const sandboxClass of ["container", "linux-vm"] as const) {
        const record = this.draft({
          ...resources,
          name: sandboxClass === "container" ? `daytona-${size}` : `daytona-vm-${size}`,
          imageName: "daytonaio/sandbox:0.5.0",
          sandboxClass,
          regionIds: account.switches.regions,
          organizationId: undefined,
          general: true,
          state: "active",
        });
        this.general.push({ record });
      }
    }
  }

  /** A record that is not stored yet. */
  draft(fields: Draft): SnapshotRecord {
    const now = this.#account.kit.clock.iso();
    return {
      id: crypto.randomUUID(),
      organizationId: this.#account.id,
      general: false,
      imageName: "",
      gpu: 0,
      size: 0.25,
      entrypoint: null,
      sourceSandboxId: null,
      state: "pending",
      errorReason: null,
      createdAt: now,
      updatedAt: now,
      lastUsedAt: null,
      ...fields,
    };
  }

  ownNamed(name: string): Snapshot | undefined {
    return [...this.own.values()].find(({ record }) => record.name === name);
  }

  /** An own name wins over a general one. */
  find(idOrName: string): Snapshot | undefined {
    return (
      this.own.get(idOrName) ??
      this.ownNamed(idOrName) ??
      this.general.find(({ record }) => record.id === idOrName || record.name === idOrName)
    );
  }

  get(idOrName = ""): Snapshot {
    const snapshot = this.find(idOrName);
    if (snapshot) return snapshot;
    throw new Refusal(404, `Snapshot ${idOrName} not found`);
  }

  setState(snapshot: Snapshot, state: SnapshotRecord["state"], errorReason?: string): void {
    const { clock } = this.#account.kit;
    Object.assign(snapshot.record, {
      state,
      errorReason: errorReason ?? null,
      updatedAt: clock.iso(),
    });
    if (state === "inactive") snapshot.deactivatedAt = clock.now();
    if (state === "active") this.#deactivateWhenUnused(snapshot);
  }

  /** Shows each state of `via` in turn, unless the snapshot is deleted meanwhile. */
  move(snapshot: Snapshot, [state, ...rest]: SnapshotRecord["state"][], finish: () => void): void {
    if (!state) return finish();
    this.setState(snapshot, state);
    this.#account.kit.transitions.begin(() => {
      if (snapshot.record.state === state) this.move(snapshot, rest, finish);
    });
  }

  /** Gives a new sandbox the snapshot's files. */
  load(snapshot: Snapshot, machine: Machine): Promise<void> | undefined {
    snapshot.record.lastUsedAt = this.#account.kit.clock.iso();
    if (!snapshot.contents) return undefined;
    const loading = machine.loadDisk(snapshot.contents.disk);
    snapshot.readers = Promise.allSettled([snapshot.readers, loading]).then(() => {});
    return loading;
  }

  remove(snapshot: Snapshot): void {
    const { kit, switches } = this.#account;
    this.setState(snapshot, "removing");
    if (switches.deleteCascadesToPools) {
      for (const pool of this.poolsOf(snapshot)) this.pools.delete(pool.id);
    }
    kit.transitions.begin(async () => {
      this.own.delete(snapshot.record.id);
      await snapshot.readers;
      if (snapshot.contents) await kit.guests.removePath(snapshot.contents.disk);
    });
  }

  poolsOf({ record: { id, name } }: Snapshot): WarmPoolRecord[] {
    return [...this.pools.values()].filter(({ snapshot }) => snapshot === id || snapshot === name);
  }

  /** Takes a warm sandbox if there is one. Its pool then refills. */
  claimWarm(snapshot: Snapshot, target: string): boolean {
    const pool = this.poolsOf(snapshot).find(
      (each) => each.target === target && each.currentSize > 0,
    );
    if (!pool) return false;
    pool.currentSize--;
    this.#account.kit.transitions.begin(() => {
      pool.currentSize++;
    });
    return true;
  }

  #deactivateWhenUnused(snapshot: Snapshot): void {
    const { clock } = this.#account.kit;
    const { record } = snapshot;
    if (record.general || record.state !== "active") return;
    const usedAt = Math.max(Date.parse(record.updatedAt), Date.parse(record.lastUsedAt ?? "") || 0);
    const left = usedAt + UNUSED_LIMIT_MS - clock.now();
    if (left <= 0) this.setState(snapshot, "inactive");
    else clock.after(left, () => this.#deactivateWhenUnused(snapshot));
  }
}
