// After a failed deletion a sandbox reads as 404, just as after a successful one. Only the event
// socket and the list tell them apart.
import { setTimeout as sleep } from "node:timers/promises";
import { AdapterError, type Call, path, readJson, refused } from "../../adapter.js";
import type { Api } from "./api.js";
import { lifecycleFailure } from "./errors.js";
import type { Events, Expectation } from "./events.js";
import { hasFailed, type Sandbox, sandboxRecord } from "./records.js";
import { replies, type WireSandbox } from "./wire.js";

/** The list has been seen to take 2.7 s to settle after a deletion. */
const LIST_LAG_MS = 3000;
const EVENT_WAIT_MS = 5000;
/** Failed and abandoned deletions are remembered, up to this many. */
const MOST_REMEMBERED = 10_000;

const NO_REMEDY =
  "Daytona neither retries a deletion nor takes another, so ask Daytona's support to remove it.";

interface Deletion {
  /** By the wall clock, because a receipt carries it to other processes. */
  readonly sentAt: number;
  readonly end?: Expectation;
  /**
   * The list no longer shows the sandbox, which is final. A failure is not cached, since its row
   * can be removed later.
   */
  isGone?: boolean;
}

/** No receipt for a failed sandbox: deleting one only hides it, and its row stays in the list. */
export function receiptFor({ native }: Sandbox): string | undefined {
  return hasFailed(native) ? undefined : String(Date.now());
}

/** The deletions that this connection has asked for or seen under way, and how each has ended. */
export class Deletions {
  readonly #api: Api;
  readonly #events: Events;
  readonly #known = new Map<string, Deletion>();

  constructor(api: Api, events: Events) {
    this.#api = api;
    this.#events = events;
  }

  /** Sends the request, and gives a receipt for `isComplete`. */
  async send({ id, native }: Sandbox, call: Call): Promise<string | undefined> {
    if (hasFailed(native) && native.desiredState === "destroyed") {
      throw refused("UNAVAILABLE", `The deletion of sandbox ${id} has failed. ${NO_REMEDY}`);
    }
    await this.#events.open();
    const earlier = this.#known.get(id);
    const deletion = earlier ?? { sentAt: Date.now(), end: this.#events.expect(id, "destroyed") };
    // Deleting a failed sandbox only hides it, and its row stays in the list.
    if (hasFailed(native)) this.#forget(id, deletion);
    else this.#remember(id, deletion);
    try {
      const request = { path: path`/sandbox/${id}`, classify: lifecycleFailure };
      const reply = await this.#api.send({ method: "DELETE", ...request }, call);
      if (!hasFailed(readJson(reply, replies.change))) return String(deletion.sentAt);
      this.#forget(id, deletion);
      return undefined;
    } catch (error) {
      if (earlier || !(error instanceof AdapterError) || error.effect !== "none") throw error;
      this.#forget(id, deletion);
      // Something else deleted it earlier, so the list can be asked at once how that ended.
      if (error.code === "NOT_FOUND" && !hasFailed(native)) this.#remember(id, { sentAt: 0 });
      throw error;
    }
  }

  /** Follows a deletion that someone else began, once a read shows it under way. */
  notice({ id, native }: Sandbox): void {
    if (native.desiredState !== "destroyed" || this.#known.has(id)) return;
    if (native.state !== "destroyed" && !hasFailed(native))
      this.#remember(id, { sentAt: Date.now(), end: this.#events.expect(id, "destroyed") });
  }

  /** Whether the event socket says that it is complete, which it is given a few seconds to do. */
  async hearsComplete(id: string): Promise<boolean> {
    const deletion = this.#known.get(id);
    const change = await deletion?.end?.within(deletion.sentAt + EVENT_WAIT_MS - Date.now());
    return change?.state === "destroyed" && this.#known.delete(id);
  }

  /** The record of a sandbox that reads as 404 while its deletion is unfinished or has failed. */
  async remains(id: string, call: Call): Promise<Sandbox | null> {
    const deletion = this.#known.get(id);
    const row = deletion && (await this.#rowOf(id, deletion, call));
    if (!row) return null;
    const record = sandboxRecord({ ...row, desiredState: "destroyed" });
    if (!hasFailed(row)) return { ...record, nativeState: "destroying" };
    return { ...record, reason: `${row.errorReason ?? "Its deletion failed"}. ${NO_REMEDY}` };
  }

  async isComplete(id: string, receipt: string, call: Call): Promise<boolean> {
    if (!this.#known.has(id)) this.#remember(id, { sentAt: Number(receipt) || 0 });
    if (await this.remains(id, call)) return false;
    this.#forget(id, this.#known.get(id));
    return true;
  }

  async #rowOf(id: string, deletion: Deletion, call: Call): Promise<WireSandbox | null> {
    if (deletion.isGone) return null;
    const lagLeft = (): number => Math.min(deletion.sentAt + LIST_LAG_MS - Date.now(), LIST_LAG_MS);
    const change = await deletion.end?.within(lagLeft());
    if (change?.state === "destroyed") return null;
    if (change && lagLeft() > 0) return change;
    if (lagLeft() > 0) await sleep(lagLeft(), undefined, { signal: call.signal });
    const query = { id, includeErroredDeleted: true };
    const { items } = await this.#api.read({ path: "/sandbox", query }, replies.sandboxes, call);
    const row = items.find((item) => item.id === id && item.state !== "destroyed") ?? null;
    deletion.isGone = row === null;
    return row && (change ?? row);
  }

  #remember(id: string, deletion: Deletion): void {
    this.#known.set(id, deletion);
    if (this.#known.size <= MOST_REMEMBERED) return;
    const [oldest = id] = this.#known.keys();
    this.#forget(oldest, this.#known.get(oldest));
  }

  #forget(id: string, deletion: Deletion | undefined): void {
    deletion?.end?.cancel();
    this.#known.delete(id);
  }
}
