import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Machine } from "../../host/index.js";
import type { Guests } from "../kit/guests.js";

/** What Boat leaves out of every saved disk, as far as a guest here can write it. */
const UNSAVED = ["tmp", "home/.cache"];

async function dropUnsaved(guests: Guests, disk: string): Promise<void> {
  const present = UNSAVED.map((part) => join(disk, part)).filter((path) => existsSync(path));
  await Promise.all(present.map((path) => guests.removePath(path)));
}

/** Ends a guest's processes, and keeps of its disk what a stop keeps. */
export async function archive(guests: Guests, machine: Machine): Promise<void> {
  await machine.stop();
  await dropUnsaved(guests, join(machine.directory, "disk"));
}

/** A frozen capture of a guest's disk. */
export class Capture {
  /** Rejects if the copy failed. */
  readonly taken: Promise<void>;
  readonly #guests: Guests;
  /** Undefined for a guest that was never used, which has nothing to copy. */
  readonly #path: string | undefined;
  #inUse: Promise<unknown>;

  constructor(guests: Guests, machine: Machine) {
    const path = existsSync(machine.directory) ? guests.newPath() : undefined;
    this.#guests = guests;
    this.#path = path;
    this.taken = path
      ? machine.saveDisk(path).then(() => dropUnsaved(guests, path))
      : Promise.resolve();
    this.#inUse = Promise.allSettled([this.taken]);
  }

  loadInto(machine: Machine): Promise<void> {
    const loading = this.#path ? machine.loadDisk(this.#path) : Promise.resolve();
    this.#inUse = Promise.allSettled([this.#inUse, loading]);
    return loading;
  }

  /** Waits for restores that are still reading it. */
  async discard(): Promise<void> {
    await this.#inUse;
    if (this.#path) await this.#guests.removePath(this.#path);
  }
}
