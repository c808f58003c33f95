// What one Boat account holds.
import type { HttpContext } from "../kit/http.js";
import type { Kit } from "../kit/kit.js";
import type { SimulatedResources, SimulatedSandbox } from "../kit/types.js";
import type { Capture } from "./disk.js";
import { BoatRefusal, notFound } from "./envelopes.js";
import { type Blueprint, Sandbox } from "./sandbox.js";
import type { Switches } from "./switches.js";

export interface SavedSnapshot {
  readonly name: string;
  status: "saving" | "ready" | "failed";
  error?: string | undefined;
  readonly sourceSandboxId: string;
  readonly createdAt: string;
  /** The last save that succeeded. */
  frozen?: { readonly id: string; readonly capture: Capture; readonly source: Blueprint };
}

const PHASES: Readonly<Record<string, SimulatedSandbox["phase"]>> = {
  idle: "running",
  archived: "stopped",
  error: "failed",
};

export class Account {
  readonly kit: Kit;
  switches: Switches;
  /** Oldest first. A deleted one stays until its machine is gone. */
  readonly sandboxes = new Map<string, Sandbox>();
  readonly snapshots = new Map<string, SavedSnapshot>();

  constructor(kit: Kit, switches: Switches) {
    this.kit = kit;
    this.switches = switches;
  }

  add(blueprint: Blueprint): Sandbox {
    const sandbox = new Sandbox(this, blueprint);
    this.sandboxes.set(sandbox.id, sandbox);
    return sandbox;
  }

  async remove(sandbox: Sandbox): Promise<void> {
    sandbox.markDeleted();
    await this.kit.guests.remove(sandbox.machine);
    this.sandboxes.delete(sandbox.id);
  }

  /** The sandbox that the key's holder may use under this id. */
  find(id: string | undefined): Sandbox {
    const sandbox = this.sandboxes.get(id ?? "");
    if (!sandbox || sandbox.deleted || sandbox.state === "cancelled") throw notFound("Sandbox");
    const { foreign, visibility } = sandbox.blueprint;
    if (foreign && visibility === "private")
      throw new BoatRefusal(403, "sandbox_private", "The sandbox is private to its creator.");
    return sandbox;
  }

  /** The sandbox that a route names, once its guest can take the call. */
  async guestFor(c: HttpContext, call: "command" | "file"): Promise<Sandbox> {
    const sandbox = this.find(c.req.param("id"));
    await sandbox.admit(call);
    return sandbox;
  }

  checkTtl(seconds: number | null): void {
    if (this.switches.trial && (seconds ?? Infinity) > 7200)
      throw new BoatRefusal(400, "trial_auto_stop_required", "Trials stop within 2 hours.");
  }

  /** Refuses a create or resume that would pass the limit on sandboxes that are up. */
  checkRoom(): void {
    const { runningLimit } = this.switches;
    if (this.sandboxes.size < runningLimit) return;
    const up = [...this.sandboxes.values()].filter(
      (one) => !one.deleted && (one.state === "idle" || one.isStarting),
    );
    if (up.length < runningLimit) return;
    const message = `At most ${runningLimit} sandboxes can run at once.`;
    throw new BoatRefusal(429, "limit_reached", message, { retryAfterSeconds: 30 });
  }

  resources(): SimulatedResources {
    const live = [...this.sandboxes.values()].filter(({ state }) => state !== "cancelled");
    return {
      sandboxes: live.map(({ id, state, deleted, blueprint }) => ({
        id,
        nativeState: state,
        phase: (deleted ? undefined : PHASES[state]) ?? "changing",
        labels: blueprint.labels,
      })),
      snapshots: Array.from(this.snapshots.values(), ({ name, status }) => ({
        id: name,
        name,
        nativeState: status,
      })),
      volumes: [],
      images: [],
    };
  }
}
