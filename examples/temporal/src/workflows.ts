// Temporal replays this code, so it does no I/O and imports only types from the activities.
import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  isCancellation,
  proxyActivities,
  rootCause,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import type { Activities, Order } from "./activities.js";
import type { Evaluation, Result, Score } from "./tasks.js";

/** Keeps the history and the result within Temporal's limits. */
const MAX_TASKS = 1000;
const MAX_DEADLINE_SECONDS = 600;
const SANDBOXES_AT_ONCE = 50;
/** How long a provider's list of sandboxes is given to catch up. */
const LIST_LAG = "5 seconds";

const activities = proxyActivities<Activities>({
  startToCloseTimeout: "15 minutes",
  heartbeatTimeout: "10 seconds",
  retry: { maximumAttempts: 10 },
  // Destroying the sandbox ends its script, so a cancelled workflow need not wait for it.
  cancellationType: "TRY_CANCEL",
});
const { prepareSnapshot, createSandbox, runScript, destroySandbox, reapSandboxes } = activities;

/** Runs each task in a sandbox of its own, and gives the results in the tasks' order. */
export async function evaluate({
  tasks,
  setup,
  deadlineSeconds = MAX_DEADLINE_SECONDS,
}: Evaluation): Promise<Result[]> {
  if (tasks.length > MAX_TASKS || deadlineSeconds > MAX_DEADLINE_SECONDS) {
    throw ApplicationFailure.nonRetryable(
      `An evaluation takes at most ${MAX_TASKS} tasks of ${MAX_DEADLINE_SECONDS} seconds each. Split it up.`,
    );
  }
  // A workflow id can be used again later. With the run id, it names this evaluation alone.
  const { workflowId, runId } = workflowInfo();
  const labels = { evaluation: runId };
  const from = setup === undefined ? undefined : await prepareSnapshot(setup);
  const results: Result[] = [];
  const waiting = tasks.entries();
  const scope = CancellationScope.current();

  async function lane(): Promise<void> {
    for (const [index, { name, script }] of waiting) {
      if (scope.consideredCancelled) await scope.cancelRequested;
      const order = { idempotencyKey: `${workflowId}/${runId}/${index}`, labels, from };
      try {
        results[index] = { name, ...(await inSandbox(order, script, deadlineSeconds)) };
      } catch (error) {
        if (isCancellation(error) || !(error instanceof ActivityFailure)) throw error;
        results[index] = { name, status: "error", output: rootCause(error) ?? error.message };
      }
    }
  }

  // Not `Promise.all`: the workflow must not end while another lane is still cleaning up.
  const lanes = await Promise.allSettled(Array.from({ length: SANDBOXES_AT_ONCE }, lane));
  if (results.some(({ status }) => status === "error")) {
    // A create that failed may have left a sandbox whose reference never got here.
    await CancellationScope.nonCancellable(async () => {
      await sleep(LIST_LAG);
      await reapSandboxes({ labels });
    });
  }
  for (const ended of lanes) if (ended.status === "rejected") throw ended.reason;
  return results;
}

async function inSandbox(order: Order, script: string, deadlineSeconds: number): Promise<Score> {
  const { idempotencyKey } = order;
  // Cancelling a create would lose the reference that the clean-up needs.
  const sandbox = await CancellationScope.nonCancellable(() => createSandbox(order));
  try {
    return await runScript(sandbox, { idempotencyKey, script, deadlineSeconds });
  } finally {
    await CancellationScope.nonCancellable(() => destroySandbox(sandbox));
  }
}
