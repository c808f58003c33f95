import * as z from "zod";
import { refused, type Resources } from "../../adapter.js";

export const MiB = 1024 ** 2;
export const GiB = 1024 ** 3;

const VCPUS = [1, 2, 4, 8];
const MEMORY_MIB_PER_VCPU = 4096;

const outOfRange = "expected a size from 1 GiB to 1 TiB";
export const diskSizeSchema: z.ZodType<number, number> = z
  .int()
  .min(GiB, outOfRange)
  .max(1024 * GiB, outOfRange);

/** The smallest machine that has the resources. Undefined, for the org's size, if none are named. */
export function vcpusFor({ vcpus = 0, memoryMiB = 0 }: Resources): number | undefined {
  const needed = Math.max(vcpus, memoryMiB / MEMORY_MIB_PER_VCPU);
  if (needed === 0) return undefined;
  const size = VCPUS.find((candidate) => candidate >= needed);
  if (size) return size;
  throw refused(
    "UNSUPPORTED",
    "boxd's largest machine has 8 vCPUs and 32768 MiB of memory. Ask for fewer resources.",
  );
}
