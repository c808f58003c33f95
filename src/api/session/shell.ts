import * as z from "zod";
import type { SandboxActor } from "../../actors/sandbox.js";
import type { ExecOutput } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import type { SignalOptions } from "../options.js";
import type { View } from "../stateful.js";
import {
  openSession,
  type RunOptions,
  Session,
  type SessionInput,
  sessionInput,
} from "./session.js";

export class Shell extends Session {
  /** Runs a command line, once, and gives its exact output. A nonzero exit rejects unless `check` is false. */
  async run(command: string, options?: RunOptions): Promise<ExecOutput> {
    return this.submit(parse(z.string(), command, "command"), options);
  }
}

/** A bash that keeps its directory, variables and functions from one `run` to the next. */
export interface ShellHandle extends View<Shell> {}

/** `box.shells`. */
export interface ShellManager {
  /** Opens a shell, or the one that has this name. Needs bash and Python 3 in the sandbox. */
  open(input?: SessionInput, options?: SignalOptions): Promise<ShellHandle>;
}

export function shellManager(sandbox: SandboxActor): ShellManager {
  return {
    async open(input, options) {
      const given = { ...parse(sessionInput, input ?? {}, "shell input"), program: "bash" };
      return new Shell(await openSession(sandbox, "shell", given, options), "shell", given.name);
    },
  };
}
