import { once } from "node:events";
import { utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  describeProcess,
  hasErrno,
  livePid,
  markOf,
  readIfPresent,
  runScript,
  spawnScript,
} from "../../host/index.js";
import { type Deadline, readDeadline, writeDeadline } from "./deadline.js";
import { embedded } from "./embedded.generated.js";
import { Damage } from "./records.js";
import { ownedName, type Store } from "./store.js";

export const DEADLINE = "deadline";

const SCRIPT = embedded["lifetime.sh"];

/** Stops and deletes a sandbox on time, through a watchdog that needs no client. */
export class Lifetime {
  readonly #directory: string;
  readonly #file: string;
  readonly #arguments: readonly string[];

  constructor(store: Store, directory: string) {
    const mark = markOf(directory);
    this.#directory = directory;
    this.#file = join(directory, DEADLINE);
    this.#arguments = [mark, directory, store.scratchPath(mark)];
  }

  deadline(): Deadline | Damage {
    return readDeadline(this.#file);
  }

  async renew(seconds: number): Promise<void> {
    await writeDeadline(this.#file, Date.now() + seconds * 1000);
    await runScript(["wake", ...this.#arguments], SCRIPT);
    await this.watch();
  }

  /** Restarts the lease, if there is one and it is not too late. */
  async noteUse(): Promise<void> {
    const deadline = this.deadline();
    const now = new Date();
    if (deadline instanceof Damage || !deadline.lease || deadline.deleteAt <= now.getTime()) return;
    await utimes(this.#file, now, now).catch((error: unknown) => {
      if (!hasErrno(error, "ENOENT")) throw error;
    });
  }

  /** What the watchdog does once the lease has run out, for when it is late or has been killed. */
  stopUnused(): Promise<void> {
    return runScript(["stop_unused", ...this.#arguments, ownedName("suspending")], SCRIPT);
  }

  /** Starts the watchdog unless it runs. A reboot ends it, and then a read enforces the deadline. */
  async watch(): Promise<void> {
    const file = join(this.#directory, "watchdog");
    if (livePid(readIfPresent(file))) return;
    const watchdog = spawnScript(
      ["watchdog", ...this.#arguments],
      ["ignore", "ignore", "ignore"],
      SCRIPT,
    );
    if (watchdog.pid === undefined) throw (await once(watchdog, "error"))[0];
    watchdog.unref();
    await writeFile(file, describeProcess(watchdog.pid));
  }

  /**
   * Expires the sandbox first, so that other clients see it as gone rather than stopped, and finish
   * the removal if this one dies.
   */
  async end(): Promise<void> {
    // It may be gone already, and a full disk must not stand in the way of freeing some.
    await writeDeadline(this.#file, 0).catch(() => {});
    await this.discard();
  }

  discard(): Promise<void> {
    return runScript(["discard", ...this.#arguments], SCRIPT);
  }
}
