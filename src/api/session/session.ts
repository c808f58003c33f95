// What shells and interpreters share: each is a process, and each run in one is a command.
import * as z from "zod";
import { hasCode } from "../../actors/failures.js";
import { ignore } from "../../actors/notify.js";
import type { ProcessActor } from "../../actors/process.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import type { SessionKind } from "../../contract/guest.js";
import type { ExecOutput } from "../../contract/output.js";
import type { ProcessState } from "../../contract/states.js";
import type { Variables } from "../../contract/values.js";
import { beginExec, type ExecCall, type ExecOptions, presentOutput } from "../command/exec.js";
import { completed } from "../operation/begun.js";
import { optionsOf, signalOf, signalOptions, type SignalOptions } from "../options.js";
import { start } from "../process/start.js";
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

export function openSession(
  sandbox: SandboxActor,
  session: SessionKind,
  { program, ...given }: z.output<typeof sessionInput> & { program: string },
  options: unknown,
): Promise<ProcessActor> {
  const signal = signalOf(sandbox.runtime, options);
  const command = { kind: "argv", argv: [program] } as const;
  return start(
    sandbox,
    { ...given, command, stdin: "pipe", session },
    { format: "text" },
    { signal },
  );
}

export abstract class Session extends Stateful<ProcessState> {
  readonly id: string;
  readonly name: string | undefined;
  readonly #actor: ProcessActor;
  readonly #kind: SessionKind;
  #lastRun: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(actor: ProcessActor, kind: SessionKind, name: string | undefined) {
    super(actor);
    this.id = actor.id;
    this.name = name;
    this.#actor = actor;
    this.#kind = kind;
  }

  /** Ends it and all that it started, for every client. */
  async close(options?: SignalOptions): Promise<void> {
    await this.#actor.terminate(signalOf(this.#actor.runtime, options));
  }

  /** Closes one that has no name. A named one may be shared, and is left. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.name === undefined && this.#actor.sandbox.allows("use")) await this.close();
  }

  /** @internal Runs go in the order of the calls. */
  protected async submit(
    command: unknown,
    options: unknown,
    onReport?: ExecCall["onReport"],
  ): Promise<ExecOutput> {
    const { signal } = optionsOf(this.#actor.runtime, runOptions, options);
    const [actor, ahead] = [this.#actor, this.#lastRun];
    const session = { id: actor.id, kind: this.#kind };
    const call = { input: { command }, waits: true, session, onReport };
    const done = actor.runtime.caller
      .scoped(signal, () => ahead)
      .then(() => completed(beginExec(actor.sandbox, call, options), presentOutput))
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
const runOptions = signalOptions
  .loose()
  .extend({ cwd: fixed, env: fixed, stdin: fixed, user: fixed });
