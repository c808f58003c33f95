import { randomBytes } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { mkdir, realpath, rename, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { refused } from "../../contract/results.js";
import {
  describeProcess,
  hasErrno,
  type Isolation,
  livePid,
  removeTree,
} from "../../host/index.js";
import { SUBMISSION } from "./records.js";
import type { Config } from "./settings.js";

export type Shelf = "sandboxes" | "snapshots" | "volumes";

/** A directory's entries, or none if it has gone. */
export function entriesOf(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch (error) {
    if (hasErrno(error, "ENOENT", "ENOTDIR")) return [];
    throw error;
  }
}

/** A unique file name that shows whether the process that chose it still runs. */
export function ownedName(purpose: string): string {
  return `${describeProcess(process.pid)} ${randomBytes(6).toString("hex")} ${purpose}`;
}

/** Puts a directory in place, unless one with anything in it is there. Atomic across processes. */
export async function publish(draft: string, place: string): Promise<boolean> {
  try {
    await rename(draft, place);
    return true;
  } catch (error) {
    if (hasErrno(error, "ENOTEMPTY", "EEXIST")) return false;
    throw error;
  }
}

function chosenRoot(root: string | undefined): string {
  if (root !== undefined) return resolve(root.replace(/^~(?=\/|$)/, () => homedir()));
  const state = process.env.XDG_STATE_HOME ?? "";
  return join(isAbsolute(state) ? state : join(homedir(), ".local", "state"), "beachside");
}

/**
 * The directory that all clients of a root share. Everything is built in `scratch` and renamed into
 * place, and is renamed back there to be deleted, so no client sees a partial entry.
 */
export class Store {
  readonly root: string;
  readonly isolation: Isolation;
  readonly #scratch: string;

  static async open({ root, isolation }: Config): Promise<Store> {
    const chosen = chosenRoot(root);
    const unusable = (why: string): Error =>
      refused("INVALID_ARGUMENT", `Cannot keep sandboxes in ${chosen}: ${why}. Pass another root.`);
    try {
      for (const name of ["sandboxes", "snapshots", "volumes", "scratch"])
        await mkdir(join(chosen, isolation, name), { recursive: true, mode: 0o700 });
    } catch (error) {
      throw unusable(
        `a directory could not be made there (${(error as NodeJS.ErrnoException).code})`,
      );
    }
    if ((await stat(join(chosen, isolation))).uid !== process.geteuid?.())
      throw unusable("another user keeps theirs there");
    const store = new Store(await realpath(chosen), isolation);
    await store.#sweep();
    return store;
  }

  private constructor(root: string, isolation: Isolation) {
    this.root = root;
    this.isolation = isolation;
    this.#scratch = join(root, isolation, "scratch");
  }

  path(shelf: Shelf, ...names: string[]): string {
    return join(this.root, this.isolation, shelf, ...names);
  }

  submissions(shelf: Shelf): string[] {
    return entriesOf(this.path(shelf)).filter((name) => SUBMISSION.test(name));
  }

  scratchPath(name: string): string {
    return join(this.#scratch, name);
  }

  /** Gives `build` an empty directory, and removes it afterwards unless it has been published. */
  async withDraft<Result>(build: (draft: string) => Promise<Result>): Promise<Result> {
    const draft = this.scratchPath(ownedName("draft"));
    await mkdir(draft, { mode: 0o700 });
    try {
      return await build(draft);
    } finally {
      if (existsSync(draft)) await removeTree(draft);
    }
  }

  /** What is already gone is a success. */
  async remove(path: string): Promise<void> {
    const trash = this.scratchPath(ownedName("trash"));
    await rename(path, trash).catch((error: unknown) => {
      if (!hasErrno(error, "ENOENT")) throw error;
    });
    await removeTree(trash);
  }

  /** Removes what dead clients left half done. A failure is left for the next client. */
  async #sweep(): Promise<void> {
    const abandoned = entriesOf(this.#scratch).filter((name) => livePid(name) === undefined);
    for (const name of abandoned) await removeTree(this.scratchPath(name)).catch(() => {});
  }
}
