// One history's simulator, its two clients, and all that they have been told.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  Beachside,
  type BeachsideClient,
  BeachsideError,
  type ConnectOptions,
  type SandboxHandle,
  type SandboxReference,
  type SnapshotReference,
} from "beachside";
import type { Simulator } from "beachside/simulators";
import type { CloudName } from "../../support/providers.js";
import { type Call, Transcript } from "../invariants.js";
import { type Permit, Permits } from "./permits.js";
import { type History, REQUEST_SECONDS } from "./steps.js";

export const ENV_VALUE = "pw-3d9f61b8c07a4e52";
export const LIFETIME_SECONDS = 3600;

/** How often each thing happened, under names such as `calls: exec`. */
export class Counts extends Map<string, number> {
  add(group: string, name: string, times = 1) {
    const key = `${group}: ${name}`;
    this.set(key, (this.get(key) ?? 0) + times);
  }

  of(group: string) {
    const prefix = `${group}: `;
    const found = [...this].filter(([key]) => key.startsWith(prefix));
    return Object.fromEntries(found.map(([key, times]) => [key.slice(prefix.length), times]));
  }

  total(group: string) {
    return Object.values(this.of(group)).reduce((sum, times) => sum + times, 0);
  }
}

export interface Seat {
  readonly client: BeachsideClient;
  readonly boxes: Map<string, SandboxHandle>;
}

export class World {
  readonly transcript = new Transcript();
  readonly permits = new Permits();
  readonly violations: string[] = [];
  /** Guests are plain directories here, so what commands write in this one outlasts them. */
  readonly outbox = mkdtempSync(join(tmpdir(), "beachside-history-"));
  /** The calls behind each line that a command appends, and behind each file written. */
  readonly lines = new Map<string, Call[]>();
  readonly files = new Map<string, Call[]>();
  readonly sandboxes = new Map<string, SandboxReference>();
  readonly snapshots = new Map<string, SnapshotReference>();
  /** The sandboxes that were removed from outside. */
  readonly removed = new Set<string>();
  readonly seats: Seat[] = [];
  readonly #clients: BeachsideClient[] = [];

  constructor(
    readonly cloud: CloudName,
    readonly simulator: Simulator,
    readonly history: History,
    readonly counts: Counts,
  ) {}

  async connect(options: ConnectOptions) {
    const isVm = this.cloud === "daytona" && this.history.vm;
    const setup = this.simulator.adapter(isVm ? { image: "daytona-vm-small" } : {});
    const { onReference } = this.transcript;
    const client = await Beachside.connect(setup, { ...options, onReference });
    this.transcript.listen(client);
    this.#clients.push(client);
    return client;
  }

  /** Puts a new client in a seat, and closes the old one under its calls. */
  async seat(index: 0 | 1): Promise<void> {
    const budgets = { requestSeconds: REQUEST_SECONDS, waitSeconds: 4 * REQUEST_SECONDS };
    await this.seats[index]?.client.close();
    for (let attempt = 1; ; attempt++) {
      try {
        const client = await this.connect({ ...budgets, ...this.history.options[index] });
        this.seats[index] = { client, boxes: new Map() };
        return;
      } catch (error) {
        // Faults meant for other calls strike this one too, and each does so only a few times.
        if (!(error instanceof BeachsideError) || attempt === 100) throw error;
      }
    }
  }

  /** Makes one call, and gives its record at once. `result` is undefined if it failed. */
  begin<Result>(kind: string, about: string, permits: Permit[], make: () => Promise<Result>) {
    const ended = this.transcript.record(`${kind} ${about}`, make);
    const call = this.transcript.calls.at(-1)!;
    this.permits.grant(call, permits);
    this.counts.add("calls", kind);
    const result = ended.then((ending) => {
      this.noteOwners();
      const { code, effect } = ("error" in ending ? ending.error : {}) as Partial<BeachsideError>;
      this.counts.add("outcomes", "value" in ending ? "resolved" : `${code}, effect ${effect}`);
      return "value" in ending ? (ending.value as Result) : undefined;
    });
    return { call, result };
  }

  noteOwners() {
    for (const { id, labels } of this.simulator.resources().sandboxes)
      this.permits.owners.set(id, labels.owner);
  }

  phaseOf(id: unknown) {
    return this.#held(id)?.phase ?? "gone";
  }

  #held(id: unknown) {
    return this.simulator.resources().sandboxes.find((held) => held.id === id);
  }

  /** On Daytona `paused` and `archived` go on showing for a while after a deletion has begun. */
  mayBeDeleting(id: string) {
    const held = this.#held(id);
    const shown = held?.phase === "changing" ? held.nativeState : "";
    return this.removed.has(id) || ["destroying", "paused", "archived"].includes(shown);
  }

  async [Symbol.asyncDispose]() {
    await Promise.all(this.#clients.map((client) => client.close()));
    await this.simulator.close();
    rmSync(this.outbox, { recursive: true });
  }
}

/** One of the newest three. */
export const picked = <Item>(items: Iterable<Item>, pick: number) => {
  const newest = [...items].slice(-3).reverse();
  return newest[pick % newest.length];
};
