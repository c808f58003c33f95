import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import { ProcessActor } from "../../actors/process.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import type { ProcessReference } from "../../contract/references.js";
import {
  type KeyedOptions,
  optionsOf,
  signalOptions,
  type SignalOptions,
  waitOf,
  type WaitOptions,
} from "../options.js";
import { referenceOf } from "../references.js";
import { Process, type ProcessHandle, Terminal, type TerminalHandle } from "./handle.js";
import { type ProcessInput, startProcess, startTerminal, type TerminalInput } from "./start.js";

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
  sandbox: SandboxActor,
  kind: ProcessReference["kind"],
  given: unknown,
  options: unknown,
): Promise<Process<never> | Terminal> {
  const { runtime } = sandbox;
  const { signal, from } = optionsOf(runtime, reopenOptions, options);
  const { id, sandboxId, format } = referenceOf(runtime, kind, given);
  const elsewhere = `This ${kind} belongs to sandbox ${sandboxId}, not ${sandbox.id}. Reopen it there.`;
  if (sandboxId !== sandbox.id) throw refusal("INVALID_ARGUMENT", elsewhere);
  const actor = ProcessActor.for(sandbox, id);
  const { start, end } = await actor.status(0, signal);
  const cursor = from === "start" ? 0 : (from ?? end);
  const pastTheEnd = `The cursor ${cursor} is past the end of this ${kind}'s output, which is ${end}.`;
  if (cursor > end) throw refusal("INVALID_ARGUMENT", pastTheEnd);
  const reading = { cursor, gap: from === undefined || cursor < start, limit: Infinity };
  return kind === "terminal" ? new Terminal(actor, reading) : new Process(actor, reading, format);
}

async function list(sandbox: SandboxActor, options: unknown): Promise<ListedProcess[]> {
  const { runtime } = sandbox;
  const wait = optionsOf(runtime, signalOptions, options);
  runtime.require(runtime.declares.processes, "processes");
  const entries = await sandbox.readGuest(
    ({ processes }, call) => runtime.require(processes, "processes").list(call),
    wait,
  );
  return entries.map(({ id, name, command, status }) => {
    const actor = ProcessActor.for(sandbox, id);
    actor.report(status);
    const reading = { cursor: 0, gap: status.start > 0, limit: Infinity, isListed: true };
    return Object.assign(new Process(actor, reading, "text"), { name, command });
  });
}

export function processManager(sandbox: SandboxActor): ProcessManager {
  return {
    start: (input, options) => startProcess(sandbox, input, options) as never,
    async ensure(input, options) {
      const process = await startProcess(sandbox, input, waitOf(sandbox.runtime, options), true);
      return Object.assign(process, { name: input.name }) as never;
    },
    list: (options) => list(sandbox, options),
    reopen: (reference, options) => reopen(sandbox, "process", reference, options) as never,
  };
}

export function terminalManager(sandbox: SandboxActor): TerminalManager {
  return {
    start: (input, options) => startTerminal(sandbox, input, options),
    reopen: (reference, options) => reopen(sandbox, "terminal", reference, options) as never,
  };
}
