// A command whose output is also delivered as it comes. It runs as a process, from one launch.
import * as z from "zod";
import { BeachsideError } from "../../contract/errors.js";
import type { ExecOutput } from "../../contract/output.js";
import type { OutputStream } from "../../contract/values.js";
import { BoundedOutput } from "../bounded-output.js";
import { OutputReader, TextChunks } from "../output-reader.js";
import type { Evidence, Plan } from "../plan.js";
import { ProcessActor } from "../process.js";
import type { Runtime } from "../runtime.js";
import { DEADLINE_GRACE_SECONDS, type Execution, verdict, whenStopped } from "./exec.js";
import { processSubject } from "./start-process.js";
import { neverSent } from "./stored.js";
import { readToken } from "./token.js";

export type OutputListener = (chunk: { stream: OutputStream; text: string }) => unknown;

export function planLiveExec(
  runtime: Runtime,
  { sandbox, submission, token, request }: Execution,
  onOutput?: OutputListener,
): Plan<ExecOutput> {
  const { limit, keep, deadline } = readToken(token, {
    limit: z.int().nonnegative(),
    keep: z.enum(["start", "end"]),
    deadline: z.number(),
  });
  const process = ProcessActor.for(runtime, sandbox, submission);
  const reader = new OutputReader(runtime, process, 0);
  const kept = new BoundedOutput(limit, keep);
  const text = new TextChunks();
  let output: ExecOutput | undefined;
  let listenerFailure: { cause: unknown } | undefined;

  /** A listener that throws is not called again, and the command's result is still collected. */
  const deliver = async (
    chunks: readonly { stream: OutputStream; text: string }[],
  ): Promise<void> => {
    for (const { stream, text: piece } of chunks) {
      try {
        if (!listenerFailure) await onOutput?.({ stream, text: piece });
      } catch (cause) {
        listenerFailure = { cause };
      }
    }
  };

  const follow = async (signal: AbortSignal): Promise<Evidence> => {
    for await (const chunk of reader.chunks(signal)) {
      kept.add(chunk.stream, chunk.bytes);
      await runtime.caller.scoped(signal, () => deliver(text.decode(chunk)));
    }
    await deliver(text.flush(reader.cursor));
    const { exitCode, timedOut } = await process.status(0, signal);
    const ending = verdict(
      { ...kept.bytes(), truncated: kept.truncated || reader.gap, exitCode },
      timedOut,
      token,
    );
    if (ending instanceof BeachsideError) return { failed: ending };
    output = ending;
    if (!listenerFailure) return "done";
    const message =
      "onOutput threw (see this error's cause). The command ran to its end: see error.output.";
    return {
      failed: new BeachsideError("INTERNAL", message, {
        effect: "applied",
        output,
        ...listenerFailure,
      }),
    };
  };

  const glance = async (signal: AbortSignal): Promise<Evidence> => {
    const status = await process.find(0, signal);
    if (!status) return "absent";
    return status.state === "running" ? "pending" : follow(signal);
  };

  return {
    kind: "exec",
    submission,
    token,
    stages: [
      {
        name: "run",
        held: true,
        budgetSeconds: deadline + DEADLINE_GRACE_SECONDS,
        async send(signal) {
          const { stdin = "closed" as const, ...launch } = request ?? neverSent();
          const { id, fingerprint, command, cwd, env, deadlineSeconds } = launch;
          const started = { id, fingerprint, command, cwd, env, deadlineSeconds, stdin };
          process.report(
            await process.mutate(
              (port, call) => port.start({ ...started, discardOutput: !fingerprint }, call),
              signal,
              Object.values(env),
            ),
          );
          return "pending";
        },
        observe: (signal, _accepted, holds) =>
          (holds ? follow(signal) : glance(signal)).catch(whenStopped(sandbox)),
      },
    ],
    subject: processSubject(process),
    resourceId: () => sandbox.id,
    result: () => output ?? neverSent(),
  };
}
