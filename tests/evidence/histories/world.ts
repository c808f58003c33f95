// One history's simulator, its two clients, and all that they have been told.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  Beachside,
  type BeachsideClient,
  BeachsideError,
  type ConnectOptions,
  type ImageReference,
  type RecoveryReference,
  type SandboxHandle,
  type SandboxReference,
  type SnapshotReference,
  type VolumeReference,
} from "beachside";
import type { Simulator } from "beachside/simulators";
import type { CloudName } from "../../support/providers.js";
import type { Relay } from "../../support/relay.js";
import { type Call, Transcript } from "../invariants.js";
import type { Counts } from "./counts.js";
import { Permits } from "./permits.js";
import { BUDGETS, type History, ORDERLY_BUDGETS } from "./steps.js";
import { Weather } from "./weather.js";

export const ENV_VALUE = "pw-3d9f61b8c07a4e52";
const PROBE_MS = 700;
export const LIFETIME_SECONDS = 3600;

export interface Seat {
  readonly client: BeachsideClient;
  readonly boxes: Map<string, SandboxHandle>;
  /** The sandboxes that it was told it had failed to destroy. */
  readonly undestroyed: Set<string>;
  readonly isImpatient: boolean;
  isClosing?: true;
}

/** Something that calls leave on this machine, by which to tell what they really did. */
export interface Mark {
  readonly calls: Call[];
  /** How often it was made. */
  count(): number;
  /** A call may succeed without it, as when a process is killed before it reads its input. */
  mayBeMissing?: boolean;
}

export class World {
  readonly transcript = new Transcript();
  readonly permits = new Permits();
  readonly weather = new Weather();
  readonly violations: string[] = [];
  /** Guests are plain directories here, so what commands write in this one outlasts them. */
  readonly outbox = mkdtempSync(join(tmpdir(), "beachside-history-"));
  readonly marks = new Map<string, Mark>();
  readonly sandboxes = new Map<string, SandboxReference>();
  readonly snapshots = new Map<string, SnapshotReference>();
  readonly volumes = new Map<string, VolumeReference>();
  readonly images = new Map<string, ImageReference>();
  /** What a key or a sandbox was found to stand for, which later calls must agree with. */
  readonly answers = new Map<string, string>();
  /** The submissions of operations that succeeded. */
  readonly succeeded = new Set<string>();
  /** What errors gave to recover with. */
  readonly doubts: RecoveryReference[] = [];
  /** The sandboxes that were stopped, failed or removed from outside, in order. */
  readonly upsets: string[] = [];
  /** The sandboxes that were failed from outside. */
  readonly broken = new Set<string>();
  /** The sandboxes that were there when the clock jumped. */
  readonly expired = new Set<string>();
  /** The keys that have had two sandboxes at once. */
  readonly twinned = new Set<string | undefined>();
  readonly seats: Seat[] = [];
  /** The sandbox that most commands go to. */
  worker: SandboxReference | undefined;
  readonly #clients: BeachsideClient[] = [];
  readonly #prober: NodeJS.Timeout;

  constructor(
    readonly cloud: CloudName,
    readonly simulator: Simulator,
    readonly relay: Relay,
    readonly history: History,
    readonly counts: Counts,
  ) {
    this.#prober = setInterval(() => void this.#probe(), PROBE_MS).unref();
  }

  /**
   * Node accepts one connection in each turn of its loop. In a busy process, callers that all redial
   * can so keep each other timing out, and the network has then not healed.
   */
  async #probe() {
    const timer = setTimeout(() => {
      this.weather.badFor(0);
      this.counts.add("events", "the relay was slow to accept");
    }, PROBE_MS);
    await this.relay.probe();
    clearTimeout(timer);
  }

  async connect(options: ConnectOptions) {
    const isVm = this.cloud === "daytona" && this.history.vm;
    const config = { endpoint: this.relay.url, ...(isVm && { image: "daytona-vm-small" }) };
    const { onReference } = this.transcript;
    const client = await Beachside.connect(this.simulator.adapter(config), {
      ...options,
      onReference,
    });
    this.transcript.listen(client);
    client.on("transition", ({ id, to }) => to === "succeeded" && this.succeeded.add(id));
    this.#clients.push(client);
    return client;
  }

  /** Puts a new client in a seat, and closes the old one under its calls. */
  async seat(index: 0 | 1): Promise<void> {
    const { orderly, manners } = this.history;
    const { impatient = false, retryRefusals } = manners[index];
    const budgets = {
      ...(orderly ? ORDERLY_BUDGETS : BUDGETS),
      ...(impatient && { reconcileSeconds: 0 }),
    };
    const old = this.seats[index];
    if (old) old.isClosing = true;
    await old?.client.close();
    for (let attempt = 1; ; attempt++) {
      try {
        const client = await this.connect({ ...budgets, retryRefusals });
        this.seats[index] = {
          client,
          boxes: new Map(),
          undestroyed: new Set(),
          isImpatient: impatient,
        };
        return;
      } catch (error) {
        // Faults meant for other calls strike this one too, and none lasts long.
        if (!(error instanceof BeachsideError) || attempt === 100) throw error;
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
    }
  }

  noteOwners() {
    for (const { id, labels } of this.simulator.resources().sandboxes) {
      this.permits.owners.set(id, labels.owner);
      if (labels.life === "lease") this.permits.leased.add(id);
    }
  }

  /** It is held only because its deletion, by a call or by its timer, has failed. */
  outlivedDeletion(id: string) {
    const wasDue =
      this.simulator.effects.some((it) => it.action === "destroy" && it.id === id) ||
      this.expired.has(id);
    return this.counts.has("events: failed deletion") && wasDue && this.phaseOf(id) === "failed";
  }

  /** Daytona lists one that had failed and is deleted exactly as one whose deletion has failed. */
  looksUndeleted(id: unknown) {
    return this.cloud === "daytona" && this.broken.has(String(id)) && this.phaseOf(id) === "gone";
  }

  /** E2B refuses no duplicate, so creates that race under one key each make a sandbox. */
  mayHaveTwins(owner = "") {
    return this.cloud === "e2b" && !owner.startsWith("step-");
  }

  phaseOf(id: unknown) {
    return this.simulator.resources().sandboxes.find((held) => held.id === id)?.phase ?? "gone";
  }

  async [Symbol.asyncDispose]() {
    clearInterval(this.#prober);
    await Promise.all(this.#clients.map((client) => client.close()));
    this.relay[Symbol.dispose]();
    await this.simulator.close();
    rmSync(this.outbox, { recursive: true });
  }
}

/** One of the newest three. */
export const picked = <Item>(items: Iterable<Item>, pick: number) => {
  const newest = [...items].slice(-3).reverse();
  return newest[pick % newest.length];
};
