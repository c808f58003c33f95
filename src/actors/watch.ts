// Waits for changes that no call of ours makes: a sandbox's state, and a port that opens.
import type { SandboxState } from "../contract/states.js";
import { Deadline, holdFor } from "./backoff.js";
import { hasCode, ignoreOutage, refusal } from "./failures.js";
import type { WaitOptions } from "./operation.js";
import type { SandboxActor } from "./sandbox.js";

const WATCH_POLL_MS = 1000;
const PORT_HOLD_SECONDS = 10;

/** Polls only while the consumer is waiting for the next state. */
export async function* watch(
  sandbox: SandboxActor,
  { signal, pollMs = WATCH_POLL_MS }: WaitOptions,
): AsyncGenerator<SandboxState> {
  const { caller, limits } = sandbox.runtime;
  const unseen: SandboxState[] = [];
  let wake: (() => void) | undefined;
  let nextRead = new Deadline(0);
  const unsubscribe = sandbox.subscribe((state) => {
    unseen.push(state);
    wake?.();
  });
  const changeOrNextRead = async (): Promise<void> => {
    const changed = new Promise<void>((resolve) => (wake = resolve));
    const timer = setTimeout(() => wake?.(), nextRead.remainingMs);
    await caller.scoped(signal, () => changed).finally(() => clearTimeout(timer));
  };
  try {
    for (;;) {
      for (let state = unseen.shift(); state; state = unseen.shift()) {
        yield state;
        if (state === "deleted") return;
      }
      await changeOrNextRead();
      if (unseen.length > 0) continue;
      await limits.poll(signal);
      await sandbox.refresh(signal).catch(ignoreOutage);
      nextRead = new Deadline(pollMs / 1000);
    }
  } catch (error) {
    if (!hasCode(error, "WAIT_ABORTED")) throw error;
  } finally {
    unsubscribe();
  }
}

export async function waitForPort(
  sandbox: SandboxActor,
  port: number,
  { signal, timeoutSeconds }: { signal?: AbortSignal | undefined; timeoutSeconds: number },
): Promise<void> {
  const deadline = new Deadline(timeoutSeconds);
  do {
    const early = new Deadline(0.05);
    const hold = Math.min(PORT_HOLD_SECONDS, Math.ceil(deadline.remainingMs / 1000));
    const listening = await sandbox.readGuest(
      (guest, call, attempt) => guest.isListening(port, holdFor(attempt, hold), call),
      { signal, extraSeconds: hold },
    );
    if (listening) return;
    await sandbox.runtime.caller.sleep(early.remainingMs, signal);
  } while (!deadline.passed);
  throw refusal(
    "TIMEOUT",
    `Nothing listened on port ${port} of sandbox ${sandbox.id} within ${timeoutSeconds} s. Check the server's output, or raise timeoutSeconds.`,
  );
}
