import { readFileSync } from "node:fs";

/** Reads a small file that may not be there. Synchronous, because it is on every command's path. */
export function readIfPresent(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if (hasErrno(error, "ENOENT", "ENOTDIR", "ESRCH")) return undefined;
    throw error;
  }
}

export function hasErrno(error: unknown, ...codes: string[]): boolean {
  return codes.includes(String((error as NodeJS.ErrnoException | undefined)?.code));
}

/** Tells a live process from a later one with the same id, where the system allows it. */
export function identityOf(pid: number): string | undefined {
  if (process.platform !== "linux") return sendSignal(pid, 0) ? "alive" : undefined;
  const stat = readIfPresent(`/proc/${pid}/stat`);
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!fields || fields[0] === "Z") return undefined;
  const startTicks = fields[19];
  return `${readIfPresent("/proc/sys/kernel/random/boot_id")?.trim()}.${startTicks}`;
}

/** A process as one line, which can be saved and later given to {@link livePid}. */
export function describeProcess(pid: number): string {
  return `${pid} ${identityOf(pid) ?? "gone"}`;
}

/** The id of a described process, if it still runs. */
export function livePid(description: string | undefined): number | undefined {
  const [id, identity] = description?.trim().split(" ") ?? [];
  const pid = Number(id);
  return pid > 1 && identity && identityOf(pid) === identity ? pid : undefined;
}

/** False if there is no such process, or group for a negative id. */
export function sendSignal(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    if (hasErrno(error, "ESRCH", "EPERM")) return false;
    throw error;
  }
}
