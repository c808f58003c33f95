// Installs a grader once, then grades each attempt in a sandbox of its own.
import type { BeachsideClient, SandboxHandle } from "beachside";

export interface Attempt {
  readonly id: number;
  /** A shell script that should print twice its argument. */
  readonly solution: string;
}

const GRADER = '[ "$(sh solution.sh 21)" = 42 ] && [ "$(sh solution.sh 4)" = 8 ]';

async function install(box: SandboxHandle): Promise<void> {
  await box.writeTextFile("grade.sh", GRADER);
}

async function grade(box: SandboxHandle, { solution }: Attempt): Promise<boolean> {
  const command = ["sh", "-c", "cat >solution.sh && sh grade.sh"];
  const output = await box.exec(
    { command, stdin: solution, deadlineSeconds: 60 },
    { check: false },
  );
  return output.exitCode === 0;
}

/** Whether each attempt passed, by its id. An attempt that could not be graded has its error. */
export async function evaluate(
  client: BeachsideClient,
  attempts: Iterable<Attempt> | AsyncIterable<Attempt>,
  onProgress: (graded: number) => void,
): Promise<Map<number, boolean | Error>> {
  // The key holds what went into the snapshot, so a changed grader is built afresh.
  const from = await client.snapshots.getOrCreate(`grader: ${GRADER}`, install);
  const grades = new Map<number, boolean | Error>();
  const graded = client.sandboxes.map(attempts, grade, { from, concurrency: 8 });
  for await (const { item, result, error } of graded) {
    grades.set(item.id, error ?? result);
    onProgress(grades.size);
  }
  return grades;
}

/** Stands in for a model's answers. Every fourth is wrong. */
export function attemptsOf(count: number): Attempt[] {
  return Array.from({ length: count }, (_, id) => ({
    id,
    solution: id % 4 === 0 ? "echo $(($1 + 2))" : "echo $(($1 * 2))",
  }));
}
