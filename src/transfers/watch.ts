import { hasCode } from "../actors/failures.js";
import { randomSubmission } from "../actors/identity.js";
import type { BeachsideError } from "../contract/errors.js";
import type { FileEvent } from "../contract/files.js";
import type { WatchNotice, WatchPort } from "../contract/workspace.js";
import { type Filter, patternFilter } from "./filter.js";
import type { Transfer } from "./transfer.js";
import { walk } from "./walk.js";

const HOLD_SECONDS = 20;
/** Lets a burst of changes gather, so that a busy file does not cost a request for each write. */
const PAUSE_MS = 40;

function split(path: string): [directory: string, name: string] {
  const slash = path.lastIndexOf("/");
  return [path.slice(0, Math.max(slash, 0)), path.slice(slash + 1)];
}

/** Asks for changes only while its consumer waits for one. Meanwhile they queue in the sandbox. */
export class Watcher {
  readonly #transfer: Transfer;
  readonly #root: string;
  readonly #filter: Filter;
  /** The names in each directory, which tell a file that was replaced from one that is new. */
  readonly #known = new Map<string, Set<string>>();
  readonly #events: FileEvent[] = [];
  #id = "";
  #batches = 0;

  constructor(transfer: Transfer, root: string, exclude: readonly string[]) {
    this.#transfer = transfer;
    this.#root = root;
    this.#filter = patternFilter({ exclude, gitignore: false });
    transfer.signal.addEventListener("abort", () => this.#release());
  }

  /** Every change after this resolves will be seen, or said to have been missed. */
  async start(): Promise<void> {
    this.#release();
    this.#known.clear();
    [this.#id, this.#batches] = [randomSubmission(), 0];
    await this.#transfer.askGuest((guest, call) =>
      this.#port(guest).open(this.#id, this.#root, call),
    );
    await this.#cover("", false);
  }

  /** Ends when the root goes, and at an abort. */
  async *events(): AsyncGenerator<FileEvent> {
    const { runtime, signal } = this.#transfer;
    try {
      for (let isWatching = true; isWatching || this.#events.length > 0;) {
        const paused = performance.now() + (this.#events.length > 0 ? PAUSE_MS : 0);
        for (const event of this.#events.splice(0)) {
          runtime.caller.throwIfInterrupted(signal);
          yield event;
        }
        if (!isWatching) return;
        await runtime.caller.sleep(paused - performance.now(), signal);
        isWatching = await this.#poll();
      }
    } catch (error) {
      if (!hasCode(error, "WAIT_ABORTED")) throw error;
    } finally {
      this.#transfer.end();
    }
  }

  /** False once the root has gone. */
  async #poll(): Promise<boolean> {
    try {
      const notices = await this.#transfer.askGuest((guest, call, attempt) =>
        this.#port(guest).next(this.#id, this.#batches + 1, attempt > 0 ? 0 : HOLD_SECONDS, call),
      );
      if (notices.length > 0) this.#batches += 1;
      if (!notices.some(([what]) => what === "overflow")) {
        for (const notice of notices) if (!(await this.#hear(notice))) return false;
        return true;
      }
    } catch (error) {
      if (!hasCode(error, "CONFLICT") || error.reason !== "ESTALE") throw error;
    }
    await this.start();
    this.#emit("missed", "");
    return true;
  }

  async #hear([what, path]: WatchNotice): Promise<boolean> {
    if (path === "") {
      this.#emit("removed", path);
      return false;
    }
    const [directory, name] = split(path);
    const names = this.#known.get(directory);
    if (what === "removed") {
      if (names?.delete(name)) this.#emit("removed", path);
      this.#forget(path);
    } else if (what === "modified") {
      if (names?.has(name)) this.#emit("modified", path);
    } else if (names && !this.#filter.excludes(path, what === "directory")) {
      if (!names.has(name)) this.#emit("created", path);
      else if (what === "entry") this.#emit("modified", path);
      names.add(name);
      if (what === "directory") await this.#cover(path, true);
    }
    return true;
  }

  /**
   * Watches a directory and all under it. A new directory's entries predate its watch, so they are
   * reported as created.
   */
  async #cover(from: string, isNew: boolean): Promise<void> {
    const namesIn = (directory: string): Set<string> => {
      const names = this.#known.get(directory) ?? new Set<string>();
      this.#known.set(directory, names);
      return names;
    };
    const onError = (directory: string, error: BeachsideError): void => {
      if (directory === "" || error.code !== "FORBIDDEN") throw error;
      this.#emit("missed", directory);
    };
    const options = { from, maxDepth: 4096, filter: this.#filter, watch: this.#id, onError };
    namesIn(from);
    for await (const batch of walk(this.#transfer, this.#root, options)) {
      for (const { relativePath: path, type, name } of batch) {
        const names = namesIn(split(path)[0]);
        if (isNew && !names.has(name)) this.#emit("created", path);
        names.add(name);
        if (type === "directory") namesIn(path);
      }
    }
  }

  #forget(root: string): void {
    for (let pending = [root], path; (path = pending.pop()) !== undefined;) {
      for (const name of this.#known.get(path) ?? []) pending.push(`${path}/${name}`);
      this.#known.delete(path);
    }
  }

  #emit(type: FileEvent["type"], relative: string): void {
    const [last, path] = [this.#events.at(-1), relative || "."];
    if (last?.type !== type || last.path !== path) this.#events.push({ type, path });
  }

  #port({ watches }: { watches?: WatchPort }): WatchPort {
    return this.#transfer.runtime.require(watches, "watching files");
  }

  #release(): void {
    const id = this.#id;
    if (id) this.#transfer.tidy((guest, call) => this.#port(guest).close(id, call));
  }
}
