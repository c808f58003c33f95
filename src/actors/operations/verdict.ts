import { BeachsideError, NoExitCodeError } from "../../contract/errors.js";
import type { CommandStatus } from "../../contract/guest.js";
import { execOutput } from "../../contract/decode.js";
import type { ExecOutput } from "../../contract/output.js";
import type { Token } from "../plan.js";

/** The result of a command that is over, or the error that its ending calls for. */
export function verdict(
  status: Exclude<CommandStatus, { state: "running" }>,
  { deadline, whole }: Token,
): ExecOutput | BeachsideError {
  if (status.state === "refused") return status.error;
  if (status.state === "collected") {
    const message = `The command ran (exit code ${status.exitCode}), and its output is no longer kept. Give it an idempotencyKey to keep the output.`;
    return new BeachsideError("NOT_FOUND", message, { effect: "applied" });
  }
  const { cause, exitCode } = status;
  const wasEnded = cause === "timeout" || cause === "cancel" || cause === "flood";
  const output = execOutput(wasEnded ? { ...status, exitCode: null } : status);
  if (cause === "timeout") {
    const message = `The command was killed at its deadline of ${deadline} s. Raise deadlineSeconds, or use processes.start(). error.output has what it wrote.`;
    return new BeachsideError("TIMEOUT", message, { effect: "partial", output });
  }
  if (cause === "cancel") {
    const message =
      "The command was cancelled while it ran. error.output has what it wrote. To run it again, use another idempotencyKey.";
    return new BeachsideError("CONFLICT", message, { effect: "partial", output });
  }
  if (cause === "flood") {
    const message =
      "The run was ended, because it wrote more than 16 MiB. error.output has the start. Set maxOutputBytes or keep to accept a part.";
    return new BeachsideError("OUTPUT_CAPACITY", message, { effect: "partial", output });
  }
  if (exitCode === null) {
    const message =
      "The command started but left no exit code. Its sandbox may have been stopped, or its keeper killed.";
    return new NoExitCodeError(message, { effect: "unknown", output });
  }
  if (whole && output.truncated) {
    const message = `The command exited with code ${exitCode}, and wrote more than the 16 MiB that exec returns. error.output has the start. Set maxOutputBytes or keep to accept a part, or stream it with processes.start().`;
    return new BeachsideError("OUTPUT_CAPACITY", message, { effect: "applied", output });
  }
  return { ...output, exitCode };
}
