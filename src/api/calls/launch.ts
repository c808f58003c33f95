// From what a caller wrote to a command, process or terminal that has begun.
import { createHash } from "node:crypto";
import * as z from "zod";
import {
  fingerprintOf,
  type Identity,
  randomSubmission,
  submissionFor,
} from "../../actors/identity.js";
import { Operation } from "../../actors/operation.js";
import { planExec } from "../../actors/operations/exec.js";
import { type OutputListener, planLiveExec } from "../../actors/operations/live-exec.js";
import { planStart } from "../../actors/operations/start-process.js";
import type { Submission, Token } from "../../actors/plan.js";
import { ProcessActor } from "../../actors/process.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import type { ProcessRequest } from "../../contract/guest.js";
import { parse } from "../../contract/parse.js";
import type { Begun, Context } from "../context.js";
import * as schema from "../schemas.js";

const { MiB } = schema;
/** Lets a command that is killed at its deadline still answer the request that started it. */
const HOLD_PAST_DEADLINE = 5;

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
const processInput = z
  .strictObject({
    ...schema.launch,
    stdin: z.enum(["closed", "pipe"]).default("closed"),
    output: z
      .strictObject({
        mode: z.literal("stream"),
        format: z.enum(["text", "bytes"]).default("text"),
      })
      .optional(),
    maxOutputBytes: schema.byteLimit.optional(),
    deadlineSeconds: schema.seconds.optional(),
  })
  .refine(
    ({ output, maxOutputBytes }) => !output || maxOutputBytes === undefined,
    "a stream has no limit, so leave maxOutputBytes out",
  );
const terminalInput = z.strictObject({ ...schema.launch, ...schema.terminalSize });

function identify(
  { runtime }: Context,
  purpose: string,
  key: string | undefined,
  input: () => unknown,
): Identity {
  if (key === undefined) return { submission: randomSubmission() };
  return {
    submission: submissionFor(runtime.origin.scope, purpose, key),
    fingerprint: fingerprintOf(key, input()),
  };
}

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
): Promise<Begun> {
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
  const operation = new Operation(runtime, plan, prepared).begin();
  return { operation, signal, pollMs, onAbort: onAbort && kill };
}

async function beginStart(
  context: Context,
  sandbox: SandboxActor,
  parseInput: () => [Omit<ProcessRequest, "id">, Token],
  options: unknown,
): Promise<Begun> {
  const { runtime } = context;
  const { signal, pollMs, idempotencyKey } = context.options(schema.keyedOptions, options);
  const [given, reading] = parseInput();
  runtime.require(runtime.declares.processes, "processes and terminals");
  const { submission, fingerprint } = identify(context, "process", idempotencyKey, () => given);
  await sandbox.running(signal);
  const plan = planStart(
    runtime,
    sandbox,
    submission,
    { sandbox: sandbox.id, ...reading },
    { ...given, id: submission, fingerprint },
  );
  return { operation: new Operation(runtime, plan).begin(), signal, pollMs };
}

export function beginProcess(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
): Promise<Begun> {
  return beginStart(
    context,
    sandbox,
    () => {
      const {
        output,
        maxOutputBytes = MiB,
        ...launch
      } = parse(processInput, input, "process input");
      return [
        launch,
        { format: output?.format ?? "text", ...(!output && { limit: maxOutputBytes }) },
      ];
    },
    options,
  );
}

export function beginTerminal(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
): Promise<Begun> {
  return beginStart(
    context,
    sandbox,
    () => {
      const { columns, rows, ...launch } = parse(terminalInput, input, "terminal input");
      return [{ ...launch, stdin: "pipe", terminal: { columns, rows } }, { format: "terminal" }];
    },
    options,
  );
}
