import { setTimeout as sleep } from "node:timers/promises";

/** Bytes in use once garbage is gone. Finalizers run between collections, and free more. */
export async function heap(): Promise<number> {
  if (!globalThis.gc) throw new Error("Run Node with --expose-gc.");
  for (let round = 0; round < 4; round += 1) {
    await sleep(20);
    globalThis.gc();
  }
  return process.memoryUsage().heapUsed;
}
