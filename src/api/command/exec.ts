// From what a caller wrote to a command that has begun.
import { createHash } from "node:crypto";
import * as z from "zod";
import { Operation as OperationActor } from "../../actors/operation.js";
import { planExec } from "../../actors/operations/exec.js";
import { type OutputListener, planLiveExec } from "../../actors/operations/live-exec.js";
import type { Submission, Token } from "../../actors/plan.js";
import { ProcessActor } from "../../actors/process.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { NonzeroExitError } from "../../contract/errors.js";
import type { ExecOutput } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import type { OutputStream } from "../../contract/values.js";
import type { Context } from "../context.js";
import { type Begun, begun, type Presenter } from "../operation/begun.js";
import type { KeyedOptions } from "../options.js";
import * as schema from "../schemas.js";
import { identify, type LaunchInput } from "./launch.js";

const { MiB } = schema;
/** Lets a command that is killed at its deadline still answer the request that started it. */
const HOLD_PAST_DEADLINE = 5;

/** A command for `box.exec()`, with its input and limits. */
export interface ExecInput extends LaunchInput {
  /** Up to 1 MiB. A string is sent as UTF-8. */
  stdin?: string | Uint8Array | undefined;
  /** The process group is killed after this long. Default 300, at most 7 days. */
  deadlineSeconds?: number | undefined;
  /** Both streams together. Default 1 MiB, at most 16 MiB. */
  maxOutputBytes?: number | undefined;
  /** Which part of longer output is kept. Default `start`. */
  keep?: "start" | "end" | undefined;
}

/** The options of `box.exec()`. */
export interface ExecOptions extends KeyedOptions {
  /** Gets the output as text while the command runs. A returned promise is awaited. Needs Python 3. */
  onOutput?: ((chunk: { stream: OutputStream; text: string }) => unknown) | undefined;
  /** With `false`, a nonzero exit is a result rather than a `NonzeroExitError`. */
  check?: boolean | undefined;
  /** With `terminate`, an abort also kills the command's process group. */
  onAbort?: "terminate" | undefined;
}

const execInput = z.preprocess(
  (input) => (Array.isArray(input) ? { command: input as unknown } : input),
  z.strictObject(
    {
      ...schema.launch,
      stdin: schema.textOrBytes
        .refine(
          ({ length }) => length <= MiB,
          "is over 1 MiB; write it to a file, or pipe it to a process",
        )
        .transform((bytes) => new Uint8Array(bytes))
        .optional(),
      deadlineSeconds: schema.seconds.default(300),
      maxOutputBytes: schema.byteLimit.default(MiB),
      keep: z.enum(["start", "end"]).default("start"),
    },
    {
      error: ({ code }) =>
        code === "invalid_type"
          ? 'expected an array such as ["ls", "-l"], or { command: { kind: "shell", script } }'
          : undefined,
    },
  ),
);
const execOptions = schema.keyedOptions.extend({
  onOutput: schema.callback<OutputListener>().optional(),
  check: z.boolean().default(true),
  onAbort: z.literal("terminate").optional(),
});
export interface ExecCall {
  readonly input: unknown;
  /** Whether the caller waits for the result, so that the launch may as well bring it. */
  readonly waits: boolean;
  readonly prepared?: Submission;
}

export async function beginExec(
  context: Context,
  sandbox: SandboxActor,
  { input, waits, prepared }: ExecCall,
  options: unknown,
): Promise<Begun<"exec", ExecOutput>> {
  const { runtime } = context;
  const { signal, pollMs, idempotencyKey, onOutput, check, onAbort } = context.options(
    execOptions,
    options,
  );
  const given = parse(execInput, input, "exec input");
  const live = onOutput !== undefined;
  if (live) runtime.require(runtime.declares.processes, "onOutput");
  const identity = identify(context, "exec", idempotencyKey, () => {
    const stdin = given.stdin && createHash("sha256").update(given.stdin).digest("hex");
    return { ...given, stdin, live };
  });
  const submission = prepared?.submission ?? identity.submission;
  await sandbox.running(signal);

  const { deadlineSeconds: deadline, maxOutputBytes: limit, keep } = given;
  const token: Token = { sandbox: sandbox.id, deadline, check, ...(live && { live, limit, keep }) };
  const execution = {
    sandbox,
    submission,
    token,
    request: { ...given, id: submission, fingerprint: identity.fingerprint },
  };
  const hold = waits
    ? Math.ceil(Math.min(deadline + HOLD_PAST_DEADLINE, runtime.settings.holdSeconds))
    : 0;
  const plan = live
    ? planLiveExec(runtime, execution, onOutput)
    : planExec(runtime, execution, hold);
  const kill = (): Promise<void> =>
    live
      ? ProcessActor.for(runtime, sandbox, submission).mutate(
          (port, call) => port.signal(submission, "SIGKILL", call),
          undefined,
        )
      : sandbox.readGuest(({ commands }, call) => commands.cancel(submission, call), {});
  const operation = new OperationActor(runtime, plan, prepared).begin();
  return begun(
    context,
    "exec",
    operation,
    { signal, pollMs, onAbort: onAbort && kill },
    presentOutput,
  );
}

export const presentOutput: Presenter<ExecOutput, ExecOutput> = (_, output, { check }) => {
  if (check !== false && output.exitCode !== 0) throw new NonzeroExitError(output);
  return output;
};
