import type { Experimental_SandboxSession as Session } from "ai";
import * as z from "zod";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { BeachsideError } from "../../contract/errors.js";
import type { ExecOutput } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import { MOST_OUTPUT_BYTES, shellCommand } from "../shell.js";

type RunOptions = Parameters<Session["run"]>[0];
type RunResult = Awaited<ReturnType<Session["run"]>>;

/** The start of a stream, and the length of all of it. */
class Head {
  length = 0;
  #text = "";
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  add(text: string): void {
    this.#text += text.slice(0, this.#limit - this.#text.length);
    this.length += text.length;
  }

  /** Without half of a surrogate pair, which model APIs refuse. */
  get text(): string {
    return this.#text.replace(/[\uD800-\uDBFF]$/, "");
  }
}

function resultOf({ exitCode }: ExecOutput, stdout: string, stderr: string): RunResult {
  return { exitCode, stdout, stderr };
}

export async function run(
  box: SandboxHandle,
  { command, workingDirectory, env, abortSignal, maxOutputLength }: RunOptions,
  deadlineSeconds: number,
): Promise<RunResult> {
  const input = { command: shellCommand(command), cwd: workingDirectory, env, deadlineSeconds };
  const options = { check: false, signal: abortSignal, onAbort: "terminate" } as const;

  if (maxOutputLength === undefined) {
    const output = await box.exec({ ...input, maxOutputBytes: MOST_OUTPUT_BYTES }, options);
    if (output.truncated) {
      throw new BeachsideError(
        "OUTPUT_CAPACITY",
        `The command exited with code ${output.exitCode}, but wrote more than 16 MiB. Send its output to a file, or pass maxOutputLength.`,
        { effect: "applied", output },
      );
    }
    return resultOf(output, output.stdoutText(), output.stderrText());
  }

  // The result includes the full lengths, so all output is streamed and counted.
  const limit = parse(z.int().positive(), maxOutputLength, "maxOutputLength");
  const heads = { stdout: new Head(limit), stderr: new Head(limit) };
  const output = await box.exec(input, {
    ...options,
    onOutput: ({ stream, text }) => heads[stream].add(text),
  });
  return {
    ...resultOf(output, heads.stdout.text, heads.stderr.text),
    stdoutLength: heads.stdout.length,
    stderrLength: heads.stderr.length,
  };
}
