import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, beforeEach, test } from "node:test";
import { promisify } from "node:util";
import { CancelledFailure, WorkflowFailedError } from "@temporalio/client";
import { Beachside, type SandboxHandle } from "beachside";
import { type SimulatorAction, startDaytonaSimulator } from "beachside/simulators";
import { type Evaluation, TASK_QUEUE } from "../src/tasks.js";
import type { evaluate } from "../src/workflows.js";
import { Cluster } from "./cluster.js";

/** It only catches hangs. */
const patiently = { timeout: 300_000 };

const NAMES = ["a", "b", "c", "d"];
/** Each launch adds a line to `runs`, so a script that was launched twice prints two. */
const tallied = (meanwhile: string) =>
  NAMES.map((name) => ({ name, script: `echo ${name} >> runs; ${meanwhile}; cat runs` }));
const HELD = tallied("until [ -e go ]; do sleep 0.2; done");
const QUICK = tallied("true");
const EACH_RAN_ONCE = NAMES.map((name) => ({ name, status: "passed", output: `${name}\n` }));

const simulator = await startDaytonaSimulator();
const observer = await Beachside.connect(simulator.adapter());
const cluster = new Cluster();
const temporal = await cluster.start();

const startWorkers = (count: number) =>
  cluster.scaleTo(count, {
    DAYTONA_API_KEY: simulator.apiKey,
    DAYTONA_ENDPOINT: simulator.url,
    DAYTONA_TARGET: "us",
    DAYTONA_SNAPSHOT: "daytona-small",
  });

const begin = (workflowId: string, evaluation: Evaluation) =>
  temporal.workflow.start<typeof evaluate>("evaluate", {
    taskQueue: TASK_QUEUE,
    workflowId,
    args: [evaluation],
  });

const applied = (action: SimulatorAction) =>
  simulator.effects.filter((effect) => effect.action === action).map(({ id }) => id);

/** By the simulator's records: this many sandboxes were made, and the workers destroyed each. */
function assertMadeAndDestroyed(count: number) {
  assert.equal(applied("create").length, count, "sandboxes created");
  assert.deepEqual(applied("destroy").sort(), applied("create").sort());
  assert.deepEqual(simulator.resources().sandboxes, []);
}

/** Waits until every held script is running, and gives their sandboxes. */
async function heldSandboxes(runId: string): Promise<SandboxHandle[]> {
  const labels = { evaluation: runId };
  const running = async () =>
    (await observer.sandboxes.list({ labels })).items.filter(({ state }) => state === "running");
  await cluster.until(async () => (await running()).length === HELD.length);
  return Promise.all(
    (await running()).map(async ({ reference }) => {
      const box = await observer.sandboxes.get(reference);
      await box.exec(["sh", "-c", "until [ -s runs ]; do sleep 0.2; done"]);
      return box;
    }),
  );
}

beforeEach(async () => {
  simulator.heal();
  for (const { id } of simulator.resources().sandboxes) await simulator.outside.remove(id);
  simulator.clearRecords();
  startWorkers(1);
});

after(async () => {
  await cluster.stop();
  await observer.close();
  await simulator.close();
});

void test("a worker killed mid-command runs no command twice", patiently, async () => {
  const run = await begin("mid-command", { tasks: HELD });
  const boxes = await heldSandboxes(run.firstExecutionRunId);

  await cluster.killWorkers();
  const killedAt = simulator.requests.length;
  startWorkers(1);
  // The scripts stay held until the new worker has asked for each of them again.
  const askedAgain = ({ id }: SandboxHandle) =>
    simulator.requests.slice(killedAt).some((it) => it.action === "exec" && it.url?.includes(id));
  await cluster.until(() => boxes.every(askedAgain));
  // A released sandbox may be destroyed before the write is answered.
  await Promise.allSettled(boxes.map((box) => box.writeTextFile("go", "")));

  assert.deepEqual(await run.result(), EACH_RAN_ONCE);
  assertMadeAndDestroyed(HELD.length);
});

void test("a worker killed mid-create makes no second sandbox", patiently, async () => {
  simulator.inject({ kind: "hang", stage: "after", action: "create", times: QUICK.length });
  const run = await begin("mid-create", { tasks: QUICK });
  await cluster.until(() => applied("create").length >= QUICK.length);

  await cluster.killWorkers();
  assert.ok(!simulator.requests.some(({ action }) => action === "exec"), "killed too late");
  startWorkers(2);

  assert.deepEqual(await run.result(), EACH_RAN_ONCE);
  assertMadeAndDestroyed(QUICK.length);
});

void test("a destroy whose worker was killed is finished by another", patiently, async () => {
  simulator.inject({ kind: "hang", stage: "after", action: "destroy" });
  const run = await begin("mid-destroy", { tasks: QUICK.slice(0, 1) });
  await cluster.until(() => applied("destroy").length > 0);

  await cluster.killWorkers();
  startWorkers(1);

  assert.deepEqual(await run.result(), EACH_RAN_ONCE.slice(0, 1));
  assertMadeAndDestroyed(1);
});

const wasCancelled = (error: unknown) =>
  error instanceof WorkflowFailedError && error.cause instanceof CancelledFailure;

void test("cancelling mid-command leaves no sandbox", patiently, async () => {
  const run = await begin("cancelled", { tasks: HELD });
  await heldSandboxes(run.firstExecutionRunId);

  await run.cancel();

  await assert.rejects(run.result(), wasCancelled);
  assertMadeAndDestroyed(HELD.length);
});

void test("cancelling mid-create leaves no sandbox and runs nothing", patiently, async () => {
  const release = simulator.outside.hold();
  const run = await begin("cancelled", { tasks: QUICK });
  await cluster.until(() => applied("create").length >= QUICK.length);

  await run.cancel();
  release();

  await assert.rejects(run.result(), wasCancelled);
  assertMadeAndDestroyed(QUICK.length);
  assert.ok(!simulator.requests.some(({ action }) => action === "exec"));
});

void test("a sandbox that fails to start is reported and reaped", patiently, async () => {
  simulator.failNext("start");
  const run = await begin("failed-start", { tasks: QUICK.slice(0, 2) });

  const statuses = (await run.result()).map(({ status }) => status);

  assert.deepEqual(statuses.sort(), ["error", "passed"]);
  assertMadeAndDestroyed(2);
});

void test("a script that outlasts its deadline is scored as timed out", patiently, async () => {
  const tasks = [{ name: "slow", script: "sleep 600" }];
  const run = await begin("deadline", { tasks, deadlineSeconds: 1 });

  assert.deepEqual(await run.result(), [{ name: "slow", status: "timed-out", output: "" }]);
  assertMadeAndDestroyed(1);
});

void test("two evaluations with one setup run it once", patiently, async () => {
  const evaluation = { setup: "echo ready >> runs", tasks: QUICK.slice(0, 1) };
  for (const workflowId of ["first", "second"]) {
    const run = await begin(workflowId, evaluation);
    assert.deepEqual(await run.result(), [{ name: "a", status: "passed", output: "ready\na\n" }]);
  }

  assert.equal(applied("capture").length, 1);
  assertMadeAndDestroyed(3);
});

void test("the starter prints the score of each sample task", patiently, async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ["--import=tsx", "src/start.ts"], {
    env: { TEMPORAL_ADDRESS: cluster.address },
  });

  assert.deepEqual(stdout.match(/passed|failed|error/g), ["passed", "passed", "failed"]);
  // One more ran the setup.
  assertMadeAndDestroyed(4);
});
