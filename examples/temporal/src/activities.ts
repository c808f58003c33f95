// Temporal runs an activity at least once, on any worker. So each is safe to repeat, and they share
// nothing but references, which are plain JSON and hold no secret.
import { ApplicationFailure, cancellationSignal, heartbeat } from "@temporalio/activity";
import {
  type BeachsideClient,
  BeachsideError,
  type ErrorCode,
  type ExecOutput,
  type SandboxReference,
  type SnapshotReference,
} from "beachside";
import type { Score } from "./tasks.js";

/** If no worker ever comes back, the provider deletes the sandbox after this long. */
const LIFETIME_SECONDS = 3600;
/** Small, because every result goes into the workflow's history. */
const OUTPUT_BYTES = 512;
const SETUP_SECONDS = 600;
const HEARTBEAT_MS = 1000;

const HOPELESS: readonly ErrorCode[] = [
  "INVALID_ARGUMENT",
  "UNSUPPORTED",
  "UNAUTHENTICATED",
  "FORBIDDEN",
  "NOT_FOUND",
  "NONZERO_EXIT",
];

interface Keyed {
  /** The same on every attempt, so that a retry joins the first attempt's work. */
  readonly idempotencyKey: string;
}

interface Labelled {
  readonly labels: Record<string, string>;
}

export interface Order extends Keyed, Labelled {
  readonly from: SnapshotReference | undefined;
}

interface Run extends Keyed {
  readonly script: string;
  readonly deadlineSeconds: number;
}

export interface Activities {
  prepareSnapshot(this: void, setup: string): Promise<SnapshotReference>;
  createSandbox(this: void, order: Order): Promise<SandboxReference>;
  runScript(this: void, sandbox: SandboxReference, run: Run): Promise<Score>;
  destroySandbox(this: void, sandbox: SandboxReference): Promise<void>;
  reapSandboxes(this: void, which: Labelled): Promise<void>;
}

export function createActivities({ sandboxes, snapshots }: BeachsideClient): Activities {
  return {
    // The script is the key, so retries, other workers and later evaluations all get one snapshot.
    prepareSnapshot: (setup) =>
      attempt(async (signal) => {
        const { reference } = await snapshots.getOrCreate(
          `setup: ${setup}`,
          (box) => box.exec(setup, { deadlineSeconds: SETUP_SECONDS, signal }),
          { signal },
        );
        return reference;
      }),

    createSandbox: ({ idempotencyKey, labels, from }) =>
      attempt(async (signal) => {
        const input = { labels, lifecycle: { lifetimeSeconds: LIFETIME_SECONDS } };
        const options = { idempotencyKey, signal };
        const snapshot = from && (await snapshots.get(from, { signal }));
        const { reference } = await (snapshot
          ? snapshot.restore(input, options)
          : sandboxes.create(input, options));
        if (!reference) throw ApplicationFailure.nonRetryable("This adapter gives no references.");
        return reference;
      }),

    runScript: (sandbox, { idempotencyKey, script, deadlineSeconds }) =>
      attempt(async (signal) => {
        const box = await sandboxes.get(sandbox, { signal });
        try {
          const output = await box.exec(
            {
              command: { kind: "shell", script },
              deadlineSeconds,
              maxOutputBytes: OUTPUT_BYTES,
              keep: "end",
            },
            { idempotencyKey, signal, check: false },
          );
          return score(output.exitCode === 0 ? "passed" : "failed", output);
        } catch (error) {
          if (hasCode(error, "TIMEOUT") && error.output) return score("timed-out", error.output);
          throw error;
        }
      }),

    destroySandbox: (sandbox) =>
      attempt(async (signal) => {
        try {
          const box = await sandboxes.get(sandbox, { signal });
          await box.destroy({ signal });
        } catch (error) {
          if (!hasCode(error, "NOT_FOUND")) throw error;
        }
      }),

    reapSandboxes: ({ labels }) =>
      attempt(async (signal) => {
        for (const { error } of await sandboxes.reap({ labels, signal })) if (error) throw error;
      }),
  };
}

/** Heartbeats, so that Temporal notices a dead worker, and says which errors are worth a retry. */
async function attempt<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const signal = cancellationSignal();
  const pulse = setInterval(heartbeat, HEARTBEAT_MS);
  try {
    return await work(signal);
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof BeachsideError)) throw error;
    const { code, effect, message, retryAfterSeconds } = error;
    throw ApplicationFailure.create({
      type: code,
      message,
      // A retry would join a call that took effect, and get the same answer.
      nonRetryable: HOPELESS.includes(code) || effect === "partial",
      nextRetryDelay: retryAfterSeconds ? retryAfterSeconds * 1000 : undefined,
    });
  } finally {
    clearInterval(pulse);
  }
}

function hasCode(error: unknown, code: ErrorCode): error is BeachsideError {
  return error instanceof BeachsideError && error.code === code;
}

function score(status: Score["status"], output: ExecOutput<number | null>): Score {
  return { status, output: output.stdoutText() + output.stderrText() };
}
