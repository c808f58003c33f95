// Checks the input of a process or terminal and starts it.
import * as z from "zod";
import { Operation as OperationActor } from "../../actors/operation.js";
import { tokenFor } from "../../actors/operations/launch.js";
import { planStart } from "../../actors/operations/start-process.js";
import type { Token } from "../../actors/plan.js";
import type { ProcessActor } from "../../actors/process.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import type { ProcessRequest } from "../../contract/guest.js";
import { parse } from "../../contract/parse.js";
import type { TerminalSize } from "../../contract/values.js";
import { identify, type LaunchInput } from "../command/launch.js";
import type { Context } from "../context.js";
import { type Begun, begun, type Presenter } from "../operation/begun.js";
import * as schema from "../schemas.js";
import { Process, type ProcessHandle, Terminal, type TerminalHandle } from "./handle.js";

/** A command for `box.processes.start()`, and how its streams behave. */
export interface ProcessInput<
  Format extends "text" | "bytes" = "text" | "bytes",
> extends LaunchInput {
  stdin?: "closed" | "pipe" | undefined;
  /** Output without a limit. Without it, `output()` gives text and fails past `maxOutputBytes`. */
  output?: { mode: "stream"; format?: Format | undefined } | undefined;
  /** Default 1 MiB, at most 16 MiB. Not with `output`. */
  maxOutputBytes?: number | undefined;
  /** It is ended after this long, with all that it started. At most 7 days. */
  deadlineSeconds?: number | undefined;
}

/** A command for `box.terminals.start()`, and the terminal's size. */
export interface TerminalInput extends LaunchInput, TerminalSize {}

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
const namedInput = processInput.safeExtend({ name: schema.name });
const terminalInput = z.strictObject({ ...schema.launch, ...schema.terminalSize });

export type Started = ProcessHandle<"text" | "bytes"> | TerminalHandle;

export const presentProcess: Presenter<ProcessActor, Started> = (
  context,
  actor,
  { format, limit },
) => {
  const reading = { cursor: 0, gap: false, limit: Number(limit ?? Infinity) };
  if (format === "terminal") return new Terminal(context, actor, reading);
  return new Process(context, actor, reading, format === "bytes" ? "bytes" : "text");
};

export async function beginStart<Handle>(
  context: Context,
  sandbox: SandboxActor,
  parseInput: () => [Omit<ProcessRequest, "id">, Token],
  options: unknown,
  present: Presenter<ProcessActor, Handle>,
): Promise<Begun<"process.start", Handle>> {
  const { runtime } = context;
  const { signal, pollMs, idempotencyKey } = context.options(schema.keyedOptions, options);
  const [given, reading] = parseInput();
  runtime.require(runtime.declares.processes, "processes and terminals");
  const identity = identify(context, "process", idempotencyKey, () => given);
  const formerFingerprints = identity.fingerprint ? [identity.fingerprint] : undefined;
  await sandbox.running(signal);
  const token = { ...tokenFor(sandbox, identity), ...reading, ...(given.name && { named: true }) };
  const request = { ...given, ...identity, formerFingerprints };
  const plan = planStart(runtime, sandbox, identity.id, token, request);
  const operation = new OperationActor(runtime, plan).begin();
  return begun(context, "process.start", operation, { signal, pollMs }, present);
}

export function beginProcess(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  isNamed = false,
): Promise<Begun<"process.start", Started>> {
  return beginStart(
    context,
    sandbox,
    () => {
      const {
        output,
        maxOutputBytes: limit = isNamed ? undefined : schema.MiB,
        ...launch
      } = parse(isNamed ? namedInput : processInput, input, "process input");
      return [
        launch,
        // Named processes are long-running, so they have no output limit by default.
        { format: output?.format ?? "text", ...(!output && limit !== undefined && { limit }) },
      ];
    },
    options,
    presentProcess,
  );
}

export function beginTerminal(
  context: Context,
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
): Promise<Begun<"process.start", Started>> {
  return beginStart(
    context,
    sandbox,
    () => {
      const { columns, rows, ...launch } = parse(terminalInput, input, "terminal input");
      return [{ ...launch, stdin: "pipe", terminal: { columns, rows } }, { format: "terminal" }];
    },
    options,
    presentProcess,
  );
}
