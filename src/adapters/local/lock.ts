// A lock across processes: a directory with one file in it, named for the holder and its activity.
// A dead holder's file has a name of its own, so removing it can never break a later holder's lock.
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { livePid } from "../../host/index.js";
import { entriesOf, ownedName, publish } from "./store.js";

export type Activity = "starting" | "suspending" | "capturing";

const POLL_MS = 15;

/** What a live holder is doing. */
export function activityOf(lock: string): string | undefined {
  return entriesOf(lock)
    .find((name) => livePid(name))
    ?.split(" ")
    .at(-1);
}

export async function untilFree(lock: string, signal: AbortSignal): Promise<void> {
  while (activityOf(lock)) await sleep(POLL_MS, undefined, { signal });
}

/** Makes a directory into a lock that this process holds. Returns the holder's file name. */
export async function prepareLock(directory: string, activity: Activity): Promise<string> {
  const holder = ownedName(activity);
  await mkdir(directory, { recursive: true });
  await writeFile(join(directory, holder), "");
  return holder;
}

/** Moves a prepared lock into place, when its turn comes. */
export async function acquire(prepared: string, lock: string, signal: AbortSignal): Promise<void> {
  while (!(await publish(prepared, lock))) {
    for (const holder of entriesOf(lock)) if (!livePid(holder)) await release(lock, holder);
    await untilFree(lock, signal);
  }
}

export function release(lock: string, holder: string): Promise<void> {
  return rm(join(lock, holder), { recursive: true, force: true });
}
