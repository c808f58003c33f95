import { setTimeout as sleep } from "node:timers/promises";
import { getHeapCodeStatistics } from "node:v8";

/** Bytes in use once garbage is gone. Finalizers run between collections, and free more. */
export async function heap(): Promise<number> {
  if (!globalThis.gc) throw new Error("Run Node with --expose-gc.");
  for (let round = 0; round < 4; round += 1) {
    await sleep(20);
    globalThis.gc();
  }
  return process.memoryUsage().heapUsed;
}

/** The part of the heap that is compiled code, which grows as V8 optimizes whatever the program keeps. */
export function codeBytes(): number {
  const { code_and_metadata_size, bytecode_and_metadata_size } = getHeapCodeStatistics();
  return code_and_metadata_size + bytecode_and_metadata_size;
}
