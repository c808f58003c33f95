// Starting a sandbox that is suspended, or that has failed.
import { type Call, path, readJson, refused } from "../../adapter.js";
import type { Account } from "./account.js";
import { START_HOLD_SECONDS } from "./create.js";
import { startFailure } from "./errors.js";
import { hasFailed, type Sandbox, sandboxRecord } from "./records.js";
import { hasLeaseDeadline, moveDeadline } from "./timers.js";
import { replies } from "./wire.js";

/** The one failure that Daytona recovers from in place. For the others it restores a backup. */
const DISK_FULL = /no space left|disk quota|storage limit|disk (is )?full/i;
/** How long a recovery may go on showing the error that it is mending. */
const RECOVERY_MS = 60_000;

export class Starts {
  readonly #account: Account;
  /** When each recovery under way was accepted. */
  readonly #recovering = new Map<string, number>();

  constructor(account: Account) {
    this.#account = account;
  }

  async send(sandbox: Sandbox, call: Call): Promise<Sandbox> {
    const { id, native } = sandbox;
    const recovers = hasFailed(native);
    if (recovers) checkRecoverable(sandbox);
    const route = path`/sandbox/${id}/${recovers ? "recover" : "start"}`;
    const request = { path: route, holdSeconds: START_HOLD_SECONDS, classify: startFailure };
    const reply = await this.#account.api.send({ method: "POST", ...request }, call);
    if (recovers) this.#recovering.set(id, performance.now());
    const started = this.show(sandboxRecord(readJson(reply, replies.sandbox)));
    if (!hasLeaseDeadline(started)) return started;
    // The start stands either way, and the next use moves the deadline too.
    const { expiresAt } = await moveDeadline(this.#account, started, call).catch(() => started);
    return { ...started, expiresAt };
  }

  /**
   * Shows a recovering sandbox as starting, since Daytona reports the old error until the recovery
   * begins.
   */
  show(sandbox: Sandbox): Sandbox {
    const since = this.#recovering.get(sandbox.id);
    if (since === undefined) return sandbox;
    if (hasFailed(sandbox.native) && performance.now() - since < RECOVERY_MS) {
      return { ...sandbox, nativeState: "starting", reason: undefined };
    }
    this.#recovering.delete(sandbox.id);
    return sandbox;
  }
}

function checkRecoverable({
  id,
  native: { recoverable, errorReason, desiredState },
}: Sandbox): void {
  if (desiredState === "destroyed")
    throw refused(
      "CONFLICT",
      `Cannot resume sandbox ${id}: it is failed, because its deletion did not finish.`,
    );
  if (recoverable && DISK_FULL.test(errorReason ?? "")) return;
  const obstacle = recoverable
    ? "Daytona would recover it from a backup, losing later writes. If that will do, recover it in Daytona's dashboard"
    : "Daytona cannot recover it. Destroy it and create another";
  throw refused(
    "CONFLICT",
    `Cannot resume sandbox ${id}: it is failed (${errorReason}), and ${obstacle}.`,
  );
}
