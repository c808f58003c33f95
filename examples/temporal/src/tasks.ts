// What goes into an evaluation and what comes out. Temporal stores all of it, as JSON.

export const TASK_QUEUE = "evaluations";

export interface Task {
  readonly name: string;
  /** A shell script. The task passes if it exits with 0. */
  readonly script: string;
}

export interface Score {
  readonly status: "passed" | "failed" | "timed-out";
  /** The end of what the script printed. */
  readonly output: string;
}

/** `error` means that the task got no score, and `output` says why. */
export interface Result {
  readonly name: string;
  readonly status: Score["status"] | "error";
  readonly output: string;
}

export interface Evaluation {
  readonly tasks: readonly Task[];
  /** A shell script that runs once. Every task starts from a snapshot of what it left. */
  readonly setup?: string;
  /** How long each script may run. Default and most: 600. */
  readonly deadlineSeconds?: number;
}
