import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import { ProcessActor } from "../../actors/process.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import type { ProcessReference } from "../../contract/references.js";
import type { Context } from "../context.js";
import type { KeyedOptions, SignalOptions, WaitOptions } from "../options.js";
import { signalOptions, waitOptions } from "../schemas.js";
import { Process, type ProcessHandle, Terminal, type TerminalHandle } from "./handle.js";
import { beginProcess, beginTerminal, type ProcessInput, type TerminalInput } from "./start.js";

/** The options of `reopen`. */
export interface ReopenOptions extends SignalOptions {
  /** Replay the log from its start or from a chunk's `cursor`. By default only new output comes. */
  from?: "start" | number | undefined;
}

const reopenOptions = signalOptions.extend({
  from: z
    .union([z.literal("start"), z.int().nonnegative()], {
      error: 'expected "start" or a chunk\'s cursor',
    })
    .optional(),
});

/** A process from `box.processes.list()`. Its output starts at the beginning of its log. */
export interface ListedProcess extends ProcessHandle {
  /** Set if it was started by `ensure`. */
  readonly name: string | undefined;
  /** A line for people to read, cut to 1,000 characters. */
  readonly command: string;
}

/** `box.processes`. */
export interface ProcessManager {
  /** Starts a command, once, and gives its handle. Needs Python 3 in the sandbox. */
  start<Format extends "text" | "bytes" = "text">(
    input: ProcessInput<Format>,
    options?: KeyedOptions,
  ): Promise<ProcessHandle<Format>>;
  /**
   * Starts the command unless a process of this name is running, from any client. If that one has
   * another command, it is `CONFLICT`.
   */
  ensure<Format extends "text" | "bytes" = "text">(
    input: ProcessInput<Format> & { name: string },
    options?: WaitOptions,
  ): Promise<ProcessHandle<Format> & { readonly name: string }>;
  /** Those that run, and those that ended within a day, oldest first. At most the newest 1,000. */
  list(options?: SignalOptions): Promise<ListedProcess[]>;
  /** Attaches to a process from its saved reference, in the format it was started with. Launches nothing. */
  reopen<Format extends "text" | "bytes" = "text">(
    reference: ProcessReference,
    options?: ReopenOptions,
  ): Promise<ProcessHandle<Format>>;
}

/** `box.terminals`. */
export interface TerminalManager {
  /** Starts a command on a terminal of this size. Needs Python 3 in the sandbox. */
  start(input: TerminalInput, options?: KeyedOptions): Promise<TerminalHandle>;
  /** Attaches to a terminal from its saved reference. Launches nothing. */
  reopen(reference: ProcessReference, options?: ReopenOptions): Promise<TerminalHandle>;
}

async function reopen(
  context: Context,
  sandbox: SandboxActor,
  kind: ProcessReference["kind"],
  given: unknown,
  options: unknown,
): Promise<Process<never> | Terminal> {
  const { signal, from } = context.options(reopenOptions, options);
  const { id, sandboxId, format } = context.reference(kind, given);
  if (sandboxId !== sandbox.id) {
    throw refusal(
      "INVALID_ARGUMENT",
      `This ${kind} belongs to sandbox ${sandboxId}, not ${sandbox.id}. Reopen it there.`,
    );
  }
  const actor = ProcessActor.for(context.runtime, sandbox, id);
  const { start, end } = await actor.status(0, signal);
  const cursor = from === "start" ? 0 : (from ?? end);
  if (cursor > end)
    throw refusal(
      "INVALID_ARGUMENT",
      `The cursor ${cursor} is past the end of this ${kind}'s output, which is ${end}.`,
    );
  const reading = { cursor, gap: from === undefined || cursor < start, limit: Infinity };
  return kind === "terminal"
    ? new Terminal(context, actor, reading)
    : new Process(context, actor, reading, format);
}

async function list(
  context: Context,
  sandbox: SandboxActor,
  options: unknown,
): Promise<ListedProcess[]> {
  const { runtime } = context;
  const wait = context.options(signalOptions, options);
  runtime.require(runtime.declares.processes, "processes");
  const entries = await sandbox.readGuest(
    ({ processes }, call) => runtime.require(processes, "processes").list(call),
    wait,
  );
  return entries.map(({ id, name, command, status }) => {
    const actor = ProcessActor.for(runtime, sandbox, id);
    actor.report(status);
    const reading = { cursor: 0, gap: status.start > 0, limit: Infinity, isListed: true };
    return Object.assign(new Process(context, actor, reading, "text"), { name, command });
  });
}

export function processManager(context: Context, sandbox: SandboxActor): ProcessManager {
  return {
    start: async (input, options) =>
      (await beginProcess(context, sandbox, input, options)).completed() as never,
    async ensure(input, options) {
      const wait = context.options(waitOptions, options);
      const begun = await beginProcess(context, sandbox, input, wait, true);
      return Object.assign(await begun.completed(), { name: input.name }) as never;
    },
    list: (options) => list(context, sandbox, options),
    reopen: (reference, options) =>
      reopen(context, sandbox, "process", reference, options) as never,
  };
}

export function terminalManager(context: Context, sandbox: SandboxActor): TerminalManager {
  return {
    start: async (input, options) =>
      (await beginTerminal(context, sandbox, input, options)).completed() as never,
    reopen: (reference, options) =>
      reopen(context, sandbox, "terminal", reference, options) as never,
  };
}
