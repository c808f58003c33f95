// Runs before each test file. Files share a worker's modules, so each must leave it as it found it.
import { afterAll, vi } from "vitest";
import { removeLocalRoots } from "./local.js";

afterAll(async () => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  await removeLocalRoots();
});
