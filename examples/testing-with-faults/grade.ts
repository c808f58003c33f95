// The application's own code. It takes any client, so a test can hand it one on a simulator.
import { type BeachsideClient, BeachsideError } from "beachside";

export type Grade =
  | { status: "passed" | "failed"; log: string }
  | { status: "busy"; retryAfterSeconds: number };

/** Runs a submitted shell script in a sandbox of its own. */
export async function grade(client: BeachsideClient, script: string): Promise<Grade> {
  try {
    await using box = await client.sandboxes.create();
    const run = await box.exec({ command: { kind: "shell", script } }, { check: false });
    return { status: run.exitCode === 0 ? "passed" : "failed", log: run.stdoutText() };
  } catch (error) {
    // Only a call that had no effect is safe to make again.
    if (error instanceof BeachsideError && error.code === "RATE_LIMIT" && error.effect === "none")
      return { status: "busy", retryAfterSeconds: error.retryAfterSeconds ?? 1 };
    throw error;
  }
}
