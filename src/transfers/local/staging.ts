// A download is gathered in a hidden directory and then moved into place, so that a failed transfer
// or a conflict changes nothing. Every entry is new there, so none is written through a link.
import { type ChildProcess, spawn } from "node:child_process";
import * as fs from "node:fs";
import { rm, rmdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { ignore } from "../../actors/notify.js";
import { BeachsideError } from "../../contract/errors.js";
import { exactPath } from "../../contract/names.js";
import { localError } from "./errors.js";
import { leadsOutside } from "./links.js";

const OWNER_ACCESS = 0o700;

/** Removes the directory when its input ends, which it does even if this process is killed. */
function startJanitor(directory: string): ChildProcess {
  const script = 'read -r line; exec rm -rf -- "$1"';
  const janitor = spawn("/bin/sh", ["-c", script, "sh", directory], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  // Windows has no shell to do it.
  janitor.on("error", ignore).unref();
  return janitor;
}

const parentOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));

export class Staging {
  readonly #root: string;
  readonly #directory: string;
  readonly #janitor: ChildProcess;
  /** Parents first. A directory has the mode that it is to get. */
  readonly #entries = new Map<string, { directoryMode?: number; isLink?: boolean }>();
  /** The outermost directory that was made to hold the target. */
  #made: string | undefined;

  constructor(target: string) {
    this.#root = resolve(target);
    this.#made = fs.mkdirSync(this.#root, { recursive: true });
    this.#directory = fs.mkdtempSync(join(this.#root, ".beachside-"));
    this.#janitor = startJanitor(this.#directory);
  }

  place(path: string): string | Buffer {
    return exactPath(`${this.#directory}/${path}`);
  }

  addDirectory(path: string): void {
    fs.mkdirSync(this.place(path));
    this.setDirectoryMode(path, 0o755);
  }

  setDirectoryMode(path: string, directoryMode: number): void {
    this.#entries.set(path, { directoryMode });
  }

  addLink(path: string, target: string): void {
    fs.symlinkSync(exactPath(target), this.place(path));
    this.#entries.set(path, { isLink: true });
  }

  addHardLink(path: string, original: string): void {
    fs.linkSync(this.place(original), this.place(path));
    this.#entries.set(path, {});
  }

  /** Gives a descriptor to write to. */
  addFile(path: string): number {
    const file = fs.openSync(this.place(path), "wx", 0o600);
    this.#entries.set(path, {});
    return file;
  }

  drop(path: string): void {
    fs.unlinkSync(this.place(path));
    this.#entries.delete(path);
  }

  /** Drops the links that would lead outside the target, and gives their paths. */
  dropOutsideLinks(): string[] {
    const layers = [this.#directory, this.#root];
    const outside = [...this.#entries]
      .filter(([path, { isLink }]) => isLink && leadsOutside(path, layers))
      .map(([path]) => path)
      .sort();
    for (const path of outside) this.drop(path);
    return outside;
  }

  moveIntoPlace(overwrite: boolean): void {
    const { merged, moves } = this.#survey(overwrite);
    const modes = new Map<string, number>();
    let effect: "none" | "partial" = "none";
    this.#made = undefined;
    try {
      for (const [path, replaces] of moves) {
        const parent = parentOf(path);
        const mode = merged.get(parent) ?? OWNER_ACCESS;
        // An earlier download of the same tree may have left the directory read-only.
        if (~mode & OWNER_ACCESS && !modes.has(parent)) {
          fs.chmodSync(this.#target(parent), mode | OWNER_ACCESS);
          modes.set(parent, mode);
        }
        const isDirectory = this.#entries.get(path)?.directoryMode !== undefined;
        if (replaces && isDirectory) fs.unlinkSync(this.#target(path));
        fs.renameSync(this.place(path), this.#target(path));
        effect = "partial";
      }
      // Last and deepest first, because a mode may forbid entering or moving the directory.
      for (const [path, { directoryMode }] of [...this.#entries].reverse()) {
        if (directoryMode !== undefined && !merged.has(path))
          fs.chmodSync(this.#target(path), directoryMode);
      }
    } catch (error) {
      throw localError(error, effect);
    } finally {
      for (const [path, mode] of modes) fs.chmodSync(this.#target(path), mode);
    }
  }

  async remove(): Promise<void> {
    await rm(this.#directory, { recursive: true, force: true }).finally(() => {
      this.#janitor.stdin?.destroy();
    });
    // Only those that are empty: another download may be using them.
    for (let made = this.#root; this.#made && made.startsWith(this.#made); made = dirname(made))
      await rmdir(made).catch(ignore);
  }

  #target(path: string): string | Buffer {
    return exactPath(`${this.#root}/${path}`);
  }

  /**
   * The directories that exist already, with their modes, and what is to be moved into them, with
   * whether it replaces something. Throws unless all that is in the way may be replaced.
   */
  #survey(overwrite: boolean): { merged: Map<string, number>; moves: [string, boolean][] } {
    const merged = new Map([["", OWNER_ACCESS]]);
    const moves: [string, boolean][] = [];
    for (const [path, { directoryMode }] of this.#entries) {
      if (!merged.has(parentOf(path))) continue;
      const found = fs.lstatSync(this.#target(path), { throwIfNoEntry: false });
      if (found?.isDirectory() && directoryMode !== undefined)
        merged.set(path, found.mode & 0o7777);
      else if (!found || (overwrite && !found.isDirectory())) moves.push([path, Boolean(found)]);
      else {
        const [code, reason, problem] = found.isDirectory()
          ? (["INVALID_ARGUMENT", "EISDIR", "is a directory. Remove it first"] as const)
          : (["CONFLICT", "EEXIST", "exists. Pass { overwrite: true } to replace it"] as const);
        const message = `${JSON.stringify(join(this.#root, path))} ${problem}.`;
        throw new BeachsideError(code, message, { effect: "none", reason });
      }
    }
    return { merged, moves };
  }
}
