// Starts a small evaluation and prints its results.
import { randomUUID } from "node:crypto";
import { Client, Connection } from "@temporalio/client";
import { type Task, TASK_QUEUE } from "./tasks.js";
import type { evaluate } from "./workflows.js";

const setup = "printf 'b\\na\\n' >letters";
const tasks: Task[] = [
  { name: "adds", script: "test $((2 + 2)) = 4" },
  { name: "sorts", script: "sort letters | head -n 1 | grep a" },
  { name: "finds a missing file", script: "cat answer.txt" },
];

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
try {
  const results = await new Client({ connection }).workflow.execute<typeof evaluate>("evaluate", {
    taskQueue: TASK_QUEUE,
    workflowId: `evaluation-${randomUUID()}`,
    args: [{ setup, tasks }],
  });
  console.table(results);
} finally {
  await connection.close();
}
