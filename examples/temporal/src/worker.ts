// Run as many of these as you like, on any machines. Only they hold the provider's key.
import { fileURLToPath } from "node:url";
import { NativeConnection, Worker } from "@temporalio/worker";
import { Beachside } from "beachside";
import { daytona } from "beachside/daytona";
import { createActivities } from "./activities.js";
import { TASK_QUEUE } from "./tasks.js";

function required(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`Set ${name}. README.md lists the worker's variables.`);
  return value;
}

await using client = await Beachside.connect(
  daytona({
    apiKey: required("DAYTONA_API_KEY"),
    target: required("DAYTONA_TARGET"),
    image: required("DAYTONA_SNAPSHOT"),
    endpoint: process.env.DAYTONA_ENDPOINT,
  }),
);
const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
try {
  const worker = await Worker.create({
    connection,
    taskQueue: TASK_QUEUE,
    workflowsPath: fileURLToPath(new URL("workflows.ts", import.meta.url)),
    activities: createActivities(client),
  });
  await worker.run();
} finally {
  await connection.close();
}
