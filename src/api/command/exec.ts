// Checks the input of `exec` and starts the command.
import { createHash } from "node:crypto";
import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import { fingerprintOf, identify } from "../../actors/identity.js";
import type { OutputListener } from "../../actors/live-output.js";
import { Operation } from "../../actors/operation.js";
import { ticketFor } from "../../actors/operations/claim.js";
import { type Execution, planExec } from "../../actors/operations/exec.js";
import type { Sending, Token } from "../../actors/plan.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { NonzeroExitError } from "../../contract/errors.js";
import type { CommandRequest, LaunchIdentity } from "../../contract/guest.js";
import type { ExecOutput } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import type { Command, OutputStream, Variables } from "../../contract/values.js";
import type { Begun } from "../operation/begun.js";
import { keyedOptions, type KeyedOptions, optionsOf } from "../options.js";
import * as schema from "../schemas.js";

const { isRecord, MiB } = schema;
/** Lets a command that is killed at its deadline still answer the request that started it. */
const HOLD_PAST_DEADLINE = 5;

/** What commands, processes and terminals share. */
export interface LaunchInput {
  /** A string runs in bash, or in sh without it. An array is literal arguments, read by no shell. */
  command: Command | readonly string[] | string;
  /** Relative to the guest user's home, which is also the default. */
  cwd?: string | undefined;
  env?: Variables | undefined;
  /** Runs it as this user, where the guest user is root or has sudo. Needs Python 3. */
  user?: string | undefined;
}

/** A command for `box.exec()`, with its input and limits. */
export interface ExecInput extends LaunchInput {
  /** Up to 1 MiB. A string is sent as UTF-8. */
  stdin?: string | Uint8Array | undefined;
  /** It is ended after this long, with all that it started. Default 300, at most 7 days. */
  deadlineSeconds?: number | undefined;
  /**
   * Keeps at most this much output, both streams together, up to 16 MiB. Without it or `keep`,
   * output over 16 MiB is an error.
   */
  maxOutputBytes?: number | undefined;
  /**
   * Which part of longer output is kept. Default `start`. Without `maxOutputBytes`, it sets a limit
   * of 1 MiB.
   */
  keep?: "start" | "end" | undefined;
}

/** The options of `box.exec()`, which may hold any field of its input. */
export interface ExecOptions extends KeyedOptions, Omit<ExecInput, "command"> {
  /** Gets the output as text while the command runs. A returned promise is awaited. Needs Python 3. */
  onOutput?: ((chunk: { stream: OutputStream; text: string }) => unknown) | undefined;
  /** With `false`, a nonzero exit is a result rather than a `NonzeroExitError`. */
  check?: boolean | undefined;
  /** With `terminate`, an abort also ends the command and all that it started. */
  onAbort?: "terminate" | undefined;
}

const FIELDS = ["cwd", "env", "user", "stdin", "deadlineSeconds", "maxOutputBytes", "keep"];

const execInput = z.strictObject(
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
    maxOutputBytes: schema.byteLimit.optional(),
    keep: z.enum(["start", "end"]).optional(),
  },
  {
    error: ({ code }) =>
      code === "invalid_type"
        ? 'expected a string, an array such as ["ls", "-l"], or { command }'
        : undefined,
  },
);
const execOptions = keyedOptions.extend({
  onOutput: schema.callback<OutputListener>().optional(),
  check: z.boolean().default(true),
  onAbort: z.literal("terminate").optional(),
});

/** Moves the input's fields out of the options. */
function sorted(written: unknown, options: unknown): [input: unknown, options: unknown] {
  const isBare = typeof written === "string" || Array.isArray(written);
  const input = isBare ? { command: written as unknown } : written;
  if (!isRecord(input) || !isRecord(options)) return [input, options];
  const entries = Object.entries(options);
  const moved = entries.filter(([field, value]) => FIELDS.includes(field) && value !== undefined);
  const [twice] = moved.find(([field]) => input[field] !== undefined) ?? [];
  const message = `${twice} is in both the input and the options. Give it once.`;
  if (twice) throw refusal("INVALID_ARGUMENT", message);
  const rest = entries.filter(([field]) => !FIELDS.includes(field));
  return [{ ...input, ...Object.fromEntries(moved) }, Object.fromEntries(rest)];
}

export interface ExecCall extends Pick<CommandRequest, "session">, Pick<Execution, "onReport"> {
  readonly input: unknown;
  /** The caller waits for the result, so the request that starts the command can also bring it. */
  readonly waits: boolean;
  readonly as?: Sending;
}

export async function beginExec(
  sandbox: SandboxActor,
  call: ExecCall,
  written: unknown,
): Promise<Begun<ExecOutput>> {
  const [input, options] = sorted(call.input, written);
  return startExec(sandbox, { ...call, input }, optionsOf(sandbox.runtime, execOptions, options));
}

/** Unlike `beginExec`, it works while the client is closing. */
export async function startExec(
  sandbox: SandboxActor,
  { input, waits, as, session, onReport }: ExecCall,
  { signal, pollMs, idempotencyKey: key, onOutput, check, onAbort }: z.output<typeof execOptions>,
): Promise<Begun<ExecOutput>> {
  const { runtime } = sandbox;
  const { maxOutputBytes, keep: kept, ...given } = parse(execInput, input, "exec input");
  if (onOutput) runtime.require(runtime.declares.processes, "onOutput");
  const whole = maxOutputBytes === undefined && kept === undefined;
  const [limit, keep] = [maxOutputBytes ?? (whole ? 16 * MiB : MiB), kept ?? "start"];
  const launch = { maxOutputBytes: limit, keep, session, ...given };
  const described = (more?: object): object => {
    const stdin = given.stdin && createHash("sha256").update(given.stdin).digest("hex");
    return { ...launch, stdin, ...more };
  };
  const identity: LaunchIdentity =
    as?.submission && as.identity
      ? { id: as.submission, fingerprint: fingerprintOf(as.identity, described()) }
      : identify(runtime.origin.scope, "exec", key, described);
  // Beachside 0.1's fingerprints had another default limit, and said whether `onOutput` was set.
  const former = (live: boolean): string =>
    fingerprintOf(String(key), described({ maxOutputBytes: maxOutputBytes ?? MiB, live }));
  const formerFingerprints = key === undefined ? undefined : [former(false), former(true)];
  await sandbox.running(signal);

  const deadline = given.deadlineSeconds;
  const ticket = ticketFor(sandbox, identity, { deadline, limit, keep, whole, check });
  const discardsOutput = waits && identity.fingerprint === undefined;
  const stopsWhenFull = session && whole;
  const request = { formerFingerprints, discardsOutput, stopsWhenFull, ...launch, ...identity };
  const longest = Math.min(deadline + HOLD_PAST_DEADLINE, runtime.settings.holdSeconds);
  const holdSeconds = waits ? Math.ceil(longest) : 0;
  const plan = planExec(sandbox, ticket, { request, onOutput, onReport, holdSeconds });
  const kill = (): Promise<void> =>
    sandbox.readGuest(({ commands }, call) => commands.cancel(identity.id, call));
  return { operation: Operation.begin(plan, as), signal, pollMs, onAbort: onAbort && kill };
}

export function presentOutput(output: ExecOutput, { check, outOfMemory }: Token): ExecOutput {
  if (check === false || output.exitCode === 0) return output;
  throw new NonzeroExitError(output, outOfMemory === true);
}
