// A sandbox's `deadline` file is one line that a shell can read: a time in milliseconds since 1970,
// or `lease IDLE KEEP` in seconds. A lease counts from the file's modification time, so extending
// it needs no space on the disk and cannot undo a deadline that another client has just named.
import { statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import type { Lease } from "../../contract/session.js";
import { hasErrno, readIfPresent } from "../../host/index.js";
import { Damage, writeAtomically } from "./records.js";

export interface Deadline {
  readonly deleteAt: number;
  /** Infinite without a lease. */
  readonly stopAt: number;
  readonly lease?: Lease;
}

const LINE = /^(?:(\d{1,15})|lease (\d{1,12}) (\d{1,12}))(?:\n|$)/;

export function readDeadline(path: string): Deadline | Damage {
  const [, time, idle, keep] = LINE.exec(readIfPresent(path) ?? "") ?? [];
  if (time) return { deleteAt: Number(time), stopAt: Infinity };
  const usedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs;
  if (!idle || usedAt === undefined) return new Damage(path, "holds no time");
  const lease = { idleSeconds: Number(idle), keepSeconds: Number(keep) };
  return {
    lease,
    stopAt: usedAt + lease.idleSeconds * 1000,
    deleteAt: usedAt + lease.keepSeconds * 1000,
  };
}

export async function writeDeadline(path: string, end: number | Lease): Promise<void> {
  const line = typeof end === "number" ? end : `lease ${end.idleSeconds} ${end.keepSeconds}`;
  try {
    await writeAtomically(path, `${line}\n`);
  } catch (error) {
    if (!hasErrno(error, "ENOSPC", "EDQUOT")) throw error;
    // On a full disk, overwrite in place, which needs no new block. Readers ignore what follows the
    // first line.
    await writeFile(path, `${line}\n`, { flag: "r+" });
  }
}
