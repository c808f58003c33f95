// E2B has one timer, which pauses. A lease is that timer, set again on use.
import { type Call, type Lease, path, unconfirmed } from "../../adapter.js";
import type { Api } from "./api.js";
import { hasCode } from "./errors.js";
import { LEASE_ENDED, type Sandbox } from "./records.js";
import type { WireSandbox } from "./wire.js";

const HOUR_MS = 3_600_000;

const runMs = ({ startedAt, endAt }: WireSandbox): number =>
  Date.parse(endAt) - Date.parse(startedAt);

export class Lifetimes {
  readonly #api: Api;
  readonly #restarts = new Map<string, Promise<unknown>>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Reads a sandbox. If `#beginRun` has paused it for a moment, waits and reads again. */
  async read(id: string, call: Call): Promise<WireSandbox | null> {
    const before = this.#restarts.get(id);
    const wire = await this.#api.sandbox(id, call);
    const restart = wire?.state === "paused" && (before ?? this.#restarts.get(id));
    if (!restart) return wire;
    await restart.catch(() => {});
    return this.#api.sandbox(id, call);
  }

  async renew({ id, lease, wire }: Sandbox, seconds: number, call: Call): Promise<void> {
    if (!lease) return this.#api.setTimeout(id, seconds, call);
    // Marks the lease as ended first, so that no extension undoes the deadline. The PUT replaces
    // both lists.
    const { allowOut, denyOut } =
      (wire?.network ? wire : await this.#api.sandbox(id, call))?.network ?? {};
    const json = { allowOut: allowOut ?? [], denyOut: [...(denyOut ?? []), LEASE_ENDED] };
    await this.#api.send({ method: "PUT", path: path`/sandboxes/${id}/network`, json }, call);
    await this.#api.setTimeout(id, seconds, call).catch(({ message }: Error) => {
      throw unconfirmed(`The lease has ended, but the deadline may not be set. ${message}`);
    });
  }

  /** A plan caps one run at a whole number of hours, and silently cuts any later deadline to that. */
  async extend({ id, wire }: Sandbox, { idleSeconds }: Lease, call: Call): Promise<void> {
    await this.#api.setTimeout(id, idleSeconds, call);
    if (wire?.lifecycle?.onTimeout !== "pause" || runMs(wire) + idleSeconds * 1000 < HOUR_MS)
      return;
    const now = await this.#api.sandbox(id, call);
    if (now?.state !== "running" || runMs(now) % HOUR_MS !== 0) return;
    const restart = this.#beginRun(id, idleSeconds, call);
    this.#restarts.set(id, restart);
    await restart.finally(() => this.#restarts.delete(id));
  }

  /**
   * Pauses and resumes, which alone resets the plan's cap on a run. Memory and processes survive.
   */
  async #beginRun(id: string, seconds: number, call: Call): Promise<void> {
    try {
      await this.#api.pause(id, call);
    } catch (error) {
      // Someone else has paused it, and that must stand.
      if (hasCode(error, "CONFLICT")) return;
      if (!hasCode(error, "OUTCOME_UNKNOWN")) throw error;
    }
    // Twice, because nothing else will wake a sandbox that is in use.
    await this.#api.connect(id, seconds, call).catch(() => this.#api.connect(id, seconds, call));
  }
}
