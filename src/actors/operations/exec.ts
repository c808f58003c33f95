import { BeachsideError, NoExitCodeError } from "../../contract/errors.js";
import type { CommandRequest, CommandStatus } from "../../contract/guest.js";
import { type CapturedOutput, type ExecOutput, execOutput } from "../../contract/output.js";
import { isInterruption, restate } from "../failures.js";
import { ignore } from "../notify.js";
import type { Evidence, Plan, Token } from "../plan.js";
import { holdFor } from "../process.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { neverSent } from "./stored.js";

/** Time for the guest to kill a command at its deadline and send the output back. */
export const DEADLINE_GRACE_SECONDS = 30;

export interface Execution {
  readonly sandbox: SandboxActor;
  readonly submission: string;
  /** `deadline` in seconds, and the `check` flag. */
  readonly token: Token;
  /** Absent when recovered. */
  readonly request?: CommandRequest;
}

/** The result of a command that has ended, or the error that its ending calls for. */
export function verdict(
  captured: CapturedOutput,
  timedOut: boolean,
  { deadline }: Token,
): ExecOutput | BeachsideError {
  const output = execOutput(timedOut ? { ...captured, exitCode: null } : captured);
  if (timedOut) {
    const message = `The command was killed at its deadline of ${deadline} s. Raise deadlineSeconds, or use processes.start(). error.output has what it wrote.`;
    return new BeachsideError("TIMEOUT", message, { effect: "partial", output });
  }
  if (output.exitCode !== null) return { ...output, exitCode: output.exitCode };
  const message =
    "The command started but left no exit code. Its sandbox may have been stopped, or may have expired.";
  return new NoExitCodeError(message, { effect: "unknown", output });
}

/** A read that a stopped sandbox turns away ends the wait: nothing more will come of the command. */
export function whenStopped(sandbox: SandboxActor): (error: unknown) => Evidence {
  return (error) => {
    if (isInterruption(error) || sandbox.isNew || sandbox.allows("use")) throw error;
    const message = `The command's result cannot be read from sandbox ${sandbox.id}: ${sandbox.fate}.${sandbox.because}`;
    return { failed: restate(sandbox.refuse("use"), { message, effect: "unknown" }) };
  };
}

/** With `holdSeconds` above 0 the one request that starts the command also brings its result. */
export function planExec(
  runtime: Runtime,
  { sandbox, submission, token, request }: Execution,
  holdSeconds = 0,
): Plan<ExecOutput> {
  const secrets = Object.values(request?.env ?? {});
  let output: ExecOutput | undefined;

  const judge = (status: CommandStatus | null): Evidence => {
    if (!status) return "absent";
    if (status.state === "running") return "pending";
    if (status.state === "refused") return { failed: status.error };
    if (status.state === "collected") {
      const message = `The command ran (exit code ${status.exitCode}), and its output was already delivered and removed. Give it an idempotencyKey to keep the output.`;
      return { failed: new BeachsideError("NOT_FOUND", message, { effect: "applied" }) };
    }
    const ending = verdict(status, status.timedOut, token);
    if (ending instanceof BeachsideError) return { failed: ending };
    output = ending;
    return "done";
  };
  /** A command that vanished usually went with its sandbox, which makes the better message. */
  const explain = async (evidence: Evidence): Promise<Evidence> => {
    if (typeof evidence !== "object" || evidence.failed.code !== "NO_EXIT_CODE") return evidence;
    await sandbox.refresh(undefined).catch(ignore);
    if (sandbox.allows("use")) return evidence;
    return {
      failed: restate(evidence.failed, {
        message: `The command was cut short by its sandbox ${sandbox.id}: ${sandbox.fate}.`,
      }),
    };
  };

  return {
    kind: "exec",
    submission,
    token,
    stages: [
      {
        name: "run",
        held: true,
        budgetSeconds: Number(token.deadline) + DEADLINE_GRACE_SECONDS,
        send: (signal) =>
          sandbox
            .mutateGuest(
              ({ commands }, call) => commands.start(request ?? neverSent(), holdSeconds, call),
              { signal, secrets, extraSeconds: holdSeconds },
            )
            .then((status) => explain(judge(status))),
        observe(signal, _accepted, holds) {
          const hold = holds ? Math.ceil(Math.min(runtime.settings.holdSeconds, 20)) : 0;
          return sandbox
            .readGuest(
              ({ commands }, call, attempt) =>
                commands.observe(submission, holdFor(attempt, hold), call),
              { signal, extraSeconds: hold },
            )
            .then((status) => explain(judge(status)), whenStopped(sandbox));
        },
        silence: () =>
          new NoExitCodeError(
            "The command started, but its record in the sandbox has been removed.",
            { effect: "unknown" },
          ),
      },
    ],
    resourceId: () => sandbox.id,
    result: () => output ?? neverSent(),
  };
}
