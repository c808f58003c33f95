import type { SandboxHandle } from "beachside";
import { expect, vi } from "vitest";

export const MiB = 1024 * 1024;

export const until = <T>(check: () => Promise<T>) =>
  vi.waitFor(check, { timeout: 100_000, interval: 100 });

/** Waits on a child, so that killing only the shell does not end it. */
export const SLEEPER = "sleep 600 & echo $! >new; mv new pid; wait";

export async function sleeperStarts(box: SandboxHandle) {
  const script = "until [ -f pid ]; do sleep 0.05; done; cat pid; rm pid";
  const pid = (await box.exec(["sh", "-c", script])).stdoutText().trim();
  expect(await isAlive(box, pid)).toBe(true);
  return pid;
}

export const sleeperEnds = (box: SandboxHandle, pid: string) =>
  until(async () => expect(await isAlive(box, pid)).toBe(false));

async function isAlive(box: SandboxHandle, pid: string) {
  return (await box.exec(["sh", "-c", `kill -0 ${pid}`], { check: false })).exitCode === 0;
}
