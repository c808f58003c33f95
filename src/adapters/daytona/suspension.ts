// Which sandboxes may be stopped or paused.
import { Preserve, refused } from "../../adapter.js";
import { hasMounts, LINUX_VM, type Sandbox } from "./records.js";

/** What suspending would keep: `wanted`, or else the most that the sandbox's class can. */
export function planSuspend(sandbox: Sandbox, wanted: Preserve | undefined): Preserve {
  if (hasMounts(sandbox)) {
    throw refused(
      "UNSUPPORTED",
      `Sandbox ${sandbox.id} has volumes mounted, and Daytona does not confirm that writes to them survive a suspension.`,
    );
  }
  if (wanted === Preserve.FILESYSTEM_AND_MEMORY) checkKeepsMemory(sandbox);
  checkSurvivesStop(sandbox);
  if (wanted) return wanted;
  return sandbox.native.sandboxClass === LINUX_VM
    ? Preserve.FILESYSTEM_AND_MEMORY
    : Preserve.FILESYSTEM;
}

export function checkKeepsMemory({ id, native }: Sandbox): void {
  if (native.sandboxClass === LINUX_VM) return;
  throw refused(
    "UNSUPPORTED",
    `Sandbox ${id} is a container, whose memory cannot be kept. Preserve "filesystem", or use a Linux VM.`,
  );
}

export function checkSurvivesStop({ id, native, lease }: Sandbox): void {
  const minutes = native.autoDeleteInterval ?? -1;
  if (minutes < 0 || (minutes > 0 && lease)) return;
  throw refused(
    "UNAVAILABLE",
    minutes === 0
      ? `Sandbox ${id} is ephemeral, so Daytona's auto-delete would remove it when it stops.`
      : `Daytona is set to delete sandbox ${id} after it stops. Turn its auto-delete off first.`,
  );
}
