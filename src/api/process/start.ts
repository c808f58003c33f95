// Checks the input of a process or terminal and starts it.
import * as z from "zod";
import { identify } from "../../actors/identity.js";
import { Operation } from "../../actors/operation.js";
import { ticketFor } from "../../actors/operations/claim.js";
import { planStart } from "../../actors/operations/start-process.js";
import type { Token } from "../../actors/plan.js";
import type { ProcessActor } from "../../actors/process.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import type { ProcessRequest } from "../../contract/guest.js";
import { parse } from "../../contract/parse.js";
import type { TerminalSize } from "../../contract/values.js";
import type { LaunchInput } from "../command/exec.js";
import { type KeyedOptions, keyedOptions, optionsOf } from "../options.js";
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

type Started = ProcessHandle<"text" | "bytes"> | TerminalHandle;

export function presentProcess(actor: ProcessActor, { format, limit }: Token): Started {
  const reading = { cursor: 0, gap: false, limit: Number(limit ?? Infinity) };
  if (format === "terminal") return new Terminal(actor, reading);
  return new Process(actor, reading, format === "bytes" ? "bytes" : "text");
}

/** `reading` is what `presentProcess` needs, which a recovery reference must keep. */
export async function start(
  sandbox: SandboxActor,
  given: Omit<ProcessRequest, "id">,
  reading: Token,
  { idempotencyKey, ...wait }: KeyedOptions,
): Promise<ProcessActor> {
  const { runtime } = sandbox;
  runtime.require(runtime.declares.processes, "processes and terminals");
  const identity = identify(runtime.origin.scope, "process", idempotencyKey, () => given);
  const formerFingerprints = identity.fingerprint ? [identity.fingerprint] : undefined;
  await sandbox.running(wait.signal);
  const ticket = ticketFor(sandbox, identity, { ...reading, ...(given.name && { named: true }) });
  const request = { ...given, ...identity, formerFingerprints };
  return Operation.begin(planStart(sandbox, ticket, request)).wait(wait);
}

export async function startProcess(
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
  isNamed = false,
): Promise<Started> {
  const keyed = optionsOf(sandbox.runtime, keyedOptions, options);
  const given = parse(isNamed ? namedInput : processInput, input, "process input");
  // Named processes are long-running, so they have no output limit by default.
  const { output, maxOutputBytes: limit = isNamed ? undefined : schema.MiB, ...launch } = given;
  const bound = !output && limit !== undefined && { limit };
  const reading = { format: output?.format ?? "text", ...bound };
  return presentProcess(await start(sandbox, launch, reading, keyed), reading);
}

export async function startTerminal(
  sandbox: SandboxActor,
  input: unknown,
  options: unknown,
): Promise<TerminalHandle> {
  const keyed = optionsOf(sandbox.runtime, keyedOptions, options);
  const { columns, rows, ...given } = parse(terminalInput, input, "terminal input");
  const launch = { ...given, stdin: "pipe", terminal: { columns, rows } } as const;
  const reading = { format: "terminal" };
  return presentProcess(await start(sandbox, launch, reading, keyed), reading) as Terminal;
}
