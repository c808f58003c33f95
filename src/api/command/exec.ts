// Checks the input of `exec` and starts the command.
import { createHash } from "node:crypto";
import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import { fingerprintOf } from "../../actors/identity.js";
import type { OutputListener } from "../../actors/live-output.js";
import { Operation as OperationActor } from "../../actors/operation.js";
import { type Execution, planExec } from "../../actors/operations/exec.js";
import { tokenFor } from "../../actors/operations/launch.js";
import type { Submission } from "../../actors/plan.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { NonzeroExitError } from "../../contract/errors.js";
import type { CommandRequest, LaunchIdentity } from "../../contract/guest.js";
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
const execOptions = schema.keyedOptions.extend({
  onOutput: schema.callback<OutputListener>().optional(),
  check: z.boolean().default(true),
  onAbort: z.literal("terminate").optional(),
});

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Moves the input's fields out of the options. */
function sorted(written: unknown, options: unknown): [input: unknown, options: unknown] {
  const input =
    typeof written === "string" || Array.isArray(written)
      ? { command: written as unknown }
      : written;
  if (!isRecord(input) || !isRecord(options)) return [input, options];
  const entries = Object.entries(options);
  const moved = entries.filter(([field, value]) => FIELDS.includes(field) && value !== undefined);
  const [twice] = moved.find(([field]) => input[field] !== undefined) ?? [];
  if (twice)
    throw refusal(
      "INVALID_ARGUMENT",
      `${twice} is in both the input and the options. Give it once.`,
    );
  const rest = entries.filter(([field]) => !FIELDS.includes(field));
  return [{ ...input, ...Object.fromEntries(moved) }, Object.fromEntries(rest)];
}

export interface ExecCall extends Pick<CommandRequest, "session">, Pick<Execution, "onReport"> {
  readonly input: unknown;
  /**
   * Whether the caller waits for the result, so that the request that starts the command can also
   * return it.
   */
  readonly waits: boolean;
  readonly prepared?: Submission & { readonly identity: string };
}

export async function beginExec(
  context: Context,
  sandbox: SandboxActor,
  { input: written, waits, prepared, session, onReport }: ExecCall,
  allOptions: unknown,
): Promise<Begun<"exec", ExecOutput>> {
  const { runtime } = context;
  const [input, options] = sorted(written, allOptions);
  const { signal, pollMs, idempotencyKey, onOutput, check, onAbort } = context.options(
    execOptions,
    options,
  );
  const { maxOutputBytes, keep, ...given } = parse(execInput, input, "exec input");
  if (onOutput) runtime.require(runtime.declares.processes, "onOutput");
  const whole = maxOutputBytes === undefined && keep === undefined;
  const bounds = {
    maxOutputBytes: maxOutputBytes ?? (whole ? 16 * MiB : MiB),
    keep: keep ?? "start",
  };
  const stdin = (): unknown =>
    given.stdin && createHash("sha256").update(given.stdin).digest("hex");
  const described = (more?: object): object => ({
    ...given,
    ...bounds,
    stdin: stdin(),
    session,
    ...more,
  });
  const identity: LaunchIdentity = prepared
    ? { id: prepared.submission, fingerprint: fingerprintOf(prepared.identity, described()) }
    : identify(context, "exec", idempotencyKey, described);
  // Beachside 0.1's fingerprints had another default limit, and included whether `onOutput` was
  // set.
  const formerFingerprints =
    idempotencyKey === undefined
      ? undefined
      : [false, true].map((live) =>
          fingerprintOf(idempotencyKey, described({ maxOutputBytes: maxOutputBytes ?? MiB, live })),
        );
  await sandbox.running(signal);

  const deadline = given.deadlineSeconds;
  const limits = { deadline, limit: bounds.maxOutputBytes, keep: bounds.keep, whole };
  const discardsOutput = waits && identity.fingerprint === undefined;
  const plan = planExec(runtime, {
    sandbox,
    submission: identity.id,
    token: { ...tokenFor(sandbox, identity), ...limits, check },
    request: {
      ...given,
      ...bounds,
      ...identity,
      formerFingerprints,
      discardsOutput,
      session,
      stopsWhenFull: session && whole,
    },
    onOutput,
    onReport,
    holdSeconds: waits
      ? Math.ceil(Math.min(deadline + HOLD_PAST_DEADLINE, runtime.settings.holdSeconds))
      : 0,
  });
  const kill = (): Promise<void> =>
    sandbox.readGuest(({ commands }, call) => commands.cancel(identity.id, call), {});
  const operation = new OperationActor(runtime, plan, prepared).begin();
  return begun(
    context,
    "exec",
    operation,
    { signal, pollMs, onAbort: onAbort && kill },
    presentOutput,
  );
}

export const presentOutput: Presenter<ExecOutput, ExecOutput> = (
  _,
  output,
  { check, outOfMemory },
) => {
  if (check !== false && output.exitCode !== 0)
    throw new NonzeroExitError(output, outOfMemory === true);
  return output;
};
