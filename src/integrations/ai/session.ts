import type { Experimental_SandboxSession as Session } from "ai";
import * as z from "zod";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { parse } from "../../contract/parse.js";
import { cwd, within } from "../files.js";
import { deadlineSeconds } from "../shell.js";
import { abortable } from "./abort.js";
import { fileMethods } from "./files.js";
import { run } from "./run.js";
import { spawn, type SpawnOptions } from "./spawn.js";

/** The options of `sandboxSession()`. */
export interface SandboxSessionOptions {
  /** What a model should know about the sandbox. Replaces the default description. */
  description?: string | undefined;
  /** Where commands and relative paths start. It must exist. Default: the home. */
  cwd?: string | undefined;
  /** `run` kills a command after this long, and rejects with `TIMEOUT`. Default 300. */
  deadlineSeconds?: number | undefined;
}

const describe = (cwd = "the user's home directory"): string =>
  "A sandbox with its own files and processes. Each command starts a new shell (bash, or sh if there " +
  `is none) in ${cwd}, where relative paths start too. Files persist between commands.`;

const sessionOptions = z.strictObject({
  description: z.string().optional(),
  cwd,
  deadlineSeconds,
});

/**
 * A sandbox as the AI SDK's `experimental_sandbox`. You still own the sandbox, and destroy it.
 *
 * @example
 * await generateText({ model, tools, prompt, experimental_sandbox: sandboxSession(box) });
 */
export function sandboxSession(box: SandboxHandle, options: SandboxSessionOptions = {}): Session {
  const { description, cwd, deadlineSeconds } = parse(sessionOptions, options, "options");
  const placed = <Input extends { workingDirectory?: string }>(input: Input): Input => ({
    ...input,
    workingDirectory:
      input.workingDirectory === undefined ? cwd : within(cwd, input.workingDirectory),
  });
  return {
    description: description ?? describe(cwd),
    run: abortable((input) => run(box, placed(input), deadlineSeconds)),
    // The overloads say only that `stdin: true` gives a process with `stdin`.
    spawn: abortable((input: SpawnOptions) => spawn(box, placed(input))) as Session["spawn"],
    ...fileMethods(box, cwd),
  };
}
