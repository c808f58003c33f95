import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  describeProcess,
  livePid,
  markOf,
  readIfPresent,
  runScript,
  spawnScript,
} from "../../host/index.js";
import { embedded } from "./embedded.generated.js";
import { Damage, writeAtomically } from "./records.js";
import type { Store } from "./store.js";

const SCRIPT = embedded["lifetime.sh"];

/** The deadline is a file of its own, in milliseconds since 1970, so that a shell can read it. */
export function writeDeadline(directory: string, time: number): Promise<void> {
  return writeAtomically(join(directory, "deadline"), `${time}\n`);
}

/** Ends a sandbox on time, through a watchdog that needs no client. */
export class Lifetime {
  readonly #directory: string;
  readonly #arguments: readonly string[];

  constructor(store: Store, directory: string) {
    const mark = markOf(directory);
    this.#directory = directory;
    this.#arguments = [mark, directory, store.scratchPath(mark)];
  }

  deadline(): number | Damage {
    const path = join(this.#directory, "deadline");
    const text = readIfPresent(path) ?? "";
    return /^\d{1,15}\n?$/.test(text) ? Number(text) : new Damage(path, "holds no time");
  }

  async renew(seconds: number): Promise<void> {
    await writeDeadline(this.#directory, Date.now() + seconds * 1000);
    await runScript(["wake", ...this.#arguments], SCRIPT);
    await this.watch();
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

  /** Expires it first, so that readers see it gone rather than stopped, and help to finish. */
  async end(): Promise<void> {
    // It may be gone already, and a full disk must not stand in the way of freeing some.
    await writeDeadline(this.#directory, 0).catch(() => {});
    await this.discard();
  }

  discard(): Promise<void> {
    return runScript(["discard", ...this.#arguments], SCRIPT);
  }
}
