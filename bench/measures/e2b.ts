// The same jobs on E2B's simulator, beside the `e2b` package.
import { openStage } from "../stage.js";
import type { Row } from "../table.js";
import { warmJob } from "./jobs.js";

const JOBS = [
  warmJob("E2B: warm `exec`", "exec", { rounds: 50, most: 1 }),
  warmJob("E2B: 16 MiB upload", "upload", { rounds: 9, most: 1 }),
  warmJob("E2B: 16 MiB download", "download", { rounds: 9, most: 1 }),
];

export async function e2b(): Promise<Row[]> {
  await using stage = await openStage("e2b");
  const rows: Row[] = [];
  for (const job of JOBS) rows.push(...(await job(stage)));
  return rows;
}
