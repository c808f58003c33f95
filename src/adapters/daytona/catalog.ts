// Daytona's snapshots: the one native resource behind both Beachside's snapshots and its images.
import { type AdapterError, type Call, path, refused, type StoredRecord } from "../../adapter.js";
import { type Api, nullOn } from "./api.js";
import { apiFailure, type Classify, isMissingRoute, stateFailure } from "./errors.js";
import { replies, type WireSnapshot, type WireWarmPool } from "./wire.js";

const PAGE_SIZE = 200;
const MOST_PAGES = 50;
const REMEMBER_MS = 60_000;

export interface CatalogRecord extends StoredRecord {
  readonly native: WireSnapshot;
}

export function catalogRecord(native: WireSnapshot): CatalogRecord {
  return {
    id: native.id,
    nativeState: native.state,
    name: native.name,
    createdAt: native.createdAt ?? undefined,
    reason: native.errorReason ?? undefined,
    native,
  };
}

/**
 * Older servers name no source sandbox, so a snapshot with no image or build also counts as a
 * capture.
 */
export function isCapture(snapshot: WireSnapshot): boolean {
  const { sourceSandboxId, general, imageName, buildInfo } = snapshot;
  return Boolean(sourceSandboxId) || !(general || imageName || buildInfo);
}

export function isInRegion({ regionIds }: WireSnapshot, region: string): boolean {
  return !regionIds?.length || regionIds.includes(region);
}

/** A pool holds its snapshot's name or its id, whichever it was made with. */
export function poolsUsing({ id, name }: WireSnapshot, pools: readonly WireWarmPool[]): string[] {
  return pools.filter(({ snapshot }) => snapshot === id || snapshot === name).map(({ id }) => id);
}

export class Catalog {
  readonly #api: Api;
  readonly #recent = new Map<string, Promise<WireSnapshot | null>>();

  constructor(api: Api) {
    this.#api = api;
  }

  async get(idOrName: string, call: Call): Promise<WireSnapshot | null> {
    // A server would resolve these as steps along the path.
    if (/^\.{0,2}$/.test(idOrName)) return null;
    return this.#api.lookUp(path`/snapshots/${idOrName}`, replies.snapshot, call);
  }

  /** Like `get`, but a run of creates shares one read of an active snapshot for a minute. */
  recall(idOrName: string, call: Call): Promise<WireSnapshot | null> {
    const known = this.#recent.get(idOrName);
    if (known) return known;
    // Others wait on this read too, so the first caller's abort must not end it.
    const reading = this.get(idOrName, { ...call, signal: new AbortController().signal });
    const forget = (): void => this.forget(idOrName);
    reading.then((snapshot) => {
      if (snapshot?.state === "active") setTimeout(forget, REMEMBER_MS).unref();
      else forget();
    }, forget);
    this.#recent.set(idOrName, reading);
    return reading;
  }

  forget(idOrName: string): void {
    this.#recent.delete(idOrName);
  }

  /**
   * All whose name holds `name`. Read whole, because Daytona pages by number, and a caller who
   * deleted as they paged would skip some.
   */
  async search(name: string | undefined, call: Call): Promise<WireSnapshot[]> {
    const found = new Map<string, WireSnapshot>();
    for (let page = 1; page <= MOST_PAGES; page += 1) {
      const query = { name, page, limit: PAGE_SIZE, sort: "createdAt", order: "asc" };
      const reply = await this.#api.read({ path: "/snapshots", query }, replies.snapshots, call);
      for (const snapshot of reply.items) found.set(snapshot.id, snapshot);
      if (page >= reply.totalPages) return [...found.values()];
    }
    const message = `This organization has over ${PAGE_SIZE * MOST_PAGES} snapshots, which is too many to list.`;
    throw refused("OUTPUT_CAPACITY", message);
  }

  /** Where pools are switched off, so is their route. */
  async warmPools(call: Call): Promise<WireWarmPool[]> {
    const classify: Classify = (reply) =>
      isMissingRoute(reply) ? refused("UNSUPPORTED", "Warm pools are off.") : apiFailure(reply);
    const pools = this.#api.read({ path: "/warm-pools", classify }, replies.warmPools, call);
    return (await pools.catch(nullOn("UNSUPPORTED"))) ?? [];
  }

  /** Daytona would delete a snapshot's warm pools along with it, so it must be shown to have none. */
  async delete(snapshot: WireSnapshot, organization: string, call: Call): Promise<void> {
    const { id, name, general, organizationId } = snapshot;
    if (general || (organizationId ?? organization) !== organization) {
      const owner = general ? "is public" : "belongs to another organization";
      throw refused("FORBIDDEN", `Cannot delete "${name}": it ${owner}.`);
    }
    const pools = await this.warmPools(call).catch(({ message, retryable }: AdapterError) => {
      throw refused(
        "UNAVAILABLE",
        `Cannot delete "${name}": a warm pool that uses it would go too, and the pools cannot be read. ${message}`,
        { retryable },
      );
    });
    const users = poolsUsing(snapshot, pools).join(", ");
    if (users) {
      const message = `Cannot delete "${name}": warm pools use it (${users}). Delete those first.`;
      throw refused("CONFLICT", message);
    }
    this.forget(id);
    this.forget(name);
    await this.#api.send(
      { method: "DELETE", path: path`/snapshots/${id}`, classify: stateFailure },
      call,
    );
  }
}
