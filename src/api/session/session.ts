// What shells and interpreters share: each is a process, and each run in one is a command.
import * as z from "zod";
import { hasCode } from "../../actors/failures.js";
import { ignore } from "../../actors/notify.js";
import type { ProcessActor } from "../../actors/process.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import type { SessionKind } from "../../contract/guest.js";
import type { ExecOutput } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import type { ProcessState } from "../../contract/states.js";
import type { Variables } from "../../contract/values.js";
import { beginExec, type ExecCall, type ExecOptions } from "../command/exec.js";
import type { Context } from "../context.js";
import type { SignalOptions } from "../options.js";
import { beginStart } from "../process/start.js";
import * as schema from "../schemas.js";
import { Stateful } from "../stateful.js";

/** Where a shell or an interpreter starts. One that is already open under the name is left as it is. */
export interface SessionInput {
  /** Any client that opens this name gets the same one, for as long as it lives. */
  name?: string | undefined;
  /** Relative to the guest user's home, which is also the default. */
  cwd?: string | undefined;
  env?: Variables | undefined;
}

/** The options of one `run`, which mean what they do for `exec`. */
export type RunOptions = Omit<ExecOptions, "cwd" | "env" | "stdin" | "user">;

export const sessionInput = z.strictObject({
  name: schema.name.optional(),
  cwd: schema.launch.cwd,
  env: schema.launch.env,
});

export function openSession<Handle>(
  context: Context,
  sandbox: SandboxActor,
  kind: SessionKind,
  { program, ...given }: z.output<typeof sessionInput> & { program: string },
  options: unknown,
  present: (actor: ProcessActor) => Handle,
): Promise<Handle> {
  const { signal } = context.options(schema.signalOptions, options);
  const command = { kind: "argv", argv: [program] } as const;
  const launch = { ...given, command, stdin: "pipe", session: kind } as const;
  return beginStart(
    context,
    sandbox,
    () => [launch, { format: "text" }],
    { signal },
    (_, actor) => present(actor),
  ).then((begun) => begun.completed());
}

export abstract class Session extends Stateful<ProcessState> {
  readonly id: string;
  readonly name: string | undefined;
  readonly #context: Context;
  readonly #actor: ProcessActor;
  readonly #kind: SessionKind;
  #lastRun: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(context: Context, actor: ProcessActor, kind: SessionKind, name: string | undefined) {
    super(context, actor);
    this.id = actor.id;
    this.name = name;
    this.#context = context;
    this.#actor = actor;
    this.#kind = kind;
  }

  /** Ends it and all that it started, for every client. */
  async close(options?: SignalOptions): Promise<void> {
    await this.#actor.terminate(this.#context.options(schema.signalOptions, options).signal);
  }

  /** Closes one that has no name. A named one may be shared, and is left. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.name === undefined && this.#actor.sandbox.allows("use")) await this.close();
  }

  /** @internal Runs go in the order of the calls. */
  protected submit(
    command: unknown,
    options: unknown,
    onReport?: ExecCall["onReport"],
  ): Promise<ExecOutput> {
    const { signal } = parse(runOptions, options ?? {}, "options");
    const [context, actor, ahead] = [this.#context, this.#actor, this.#lastRun];
    const session = { id: actor.id, kind: this.#kind };
    const done = context.runtime.caller
      .scoped(signal, () => ahead)
      .then(() =>
        beginExec(
          context,
          actor.sandbox,
          { input: { command }, waits: true, session, onReport },
          options,
        ),
      )
      .then((begun) => begun.completed())
      .catch(async (error: unknown) => {
        if (hasCode(error, "NOT_FOUND")) await actor.status(0, signal).catch(ignore);
        throw error;
      });
    this.#lastRun = ahead.then(() => done).then(ignore, ignore);
    return done;
  }
}

const fixed = z
  .undefined({ error: "is not an option of a run; set it in the code, or when opening" })
  .optional();
const runOptions = schema.signalOptions
  .loose()
  .extend({ cwd: fixed, env: fixed, stdin: fixed, user: fixed });
