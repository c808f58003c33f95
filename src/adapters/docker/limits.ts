import { refused, type Resources } from "../../adapter.js";
import type { EngineInfo } from "./wire.js";

const MIB = 2 ** 20;
const DEFAULT_MEMORY_BYTES = 4096 * MIB;
const PROCESSES = 4096;

export function checkResources(info: EngineInfo, { vcpus = 0, memoryMiB = 0 }: Resources): void {
  const totalMiB = Math.floor(info.MemTotal / MIB);
  if (vcpus <= info.NCPU && memoryMiB <= totalMiB) return;
  throw refused(
    "UNSUPPORTED",
    `The engine has ${info.NCPU} CPUs and ${totalMiB} MiB. Ask for no more than that.`,
  );
}

/** The members of `HostConfig`. Without a request, one sandbox still cannot take the whole host. */
export function limitsFor(info: EngineInfo, { vcpus, memoryMiB }: Resources): object {
  const usual = Math.min(DEFAULT_MEMORY_BYTES, Math.floor(info.MemTotal / 2));
  const Memory = memoryMiB ? Math.ceil(memoryMiB) * MIB : info.MemoryLimit ? usual : undefined;
  return {
    Memory,
    MemorySwap: Memory,
    NanoCpus: vcpus && Math.round(vcpus * 1e9),
    PidsLimit: info.PidsLimit ? PROCESSES : undefined,
  };
}

/** An engine may accept a limit and not apply it, so this reads it back from the kernel. */
export const READ_LIMITS = `
  cd /sys/fs/cgroup
  echo memory $(cat memory.max memory/memory.limit_in_bytes 2>/dev/null)
  echo cpu $(cat cpu.max cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us 2>/dev/null)`;

/** Takes what `READ_LIMITS` printed. */
export function checkEnforced({ vcpus, memoryMiB }: Resources, printed: string): void {
  const [, bytes] = /^memory (\d+)$/m.exec(printed) ?? [];
  const [, quota, period] = /^cpu (\d+) (\d+)$/m.exec(printed) ?? [];
  const isHeld = {
    memoryMiB: !memoryMiB || Number(bytes) <= Math.ceil(memoryMiB) * MIB,
    vcpus: !vcpus || Number(quota) / Number(period) <= vcpus + 0.01,
  };
  const loose = Object.entries(isHeld).flatMap(([name, held]) => (held ? [] : `resources.${name}`));
  if (loose.length === 0) return;
  throw refused(
    "UNSUPPORTED",
    `This engine does not enforce ${loose.join(" or ")}. Give it cgroups, or leave the limit out.`,
  );
}
