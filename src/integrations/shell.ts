import { randomUUID } from "node:crypto";
import * as z from "zod";
import { parse } from "../contract/parse.js";
import type { Command } from "../contract/values.js";

/** The most output that `exec` can return. */
export const MOST_OUTPUT_BYTES = 16 * 1024 * 1024;

export const deadlineSeconds = z.number().positive().max(604_800).default(300);

/**
 * A command line written by a model. Models write bash, so bash runs it where the image has one.
 * The text travels in a here-document, because an argument holds only 128 KiB.
 */
export function shellCommand(line: string, { mergeStderr = false } = {}): Command {
  const end = randomUUID();
  const shell = '"$(command -pv bash || echo /bin/sh)"';
  const run = `exec ${shell} -c 'eval "$(command -p cat <&3)" 3<&-'${mergeStderr ? " 2>&1" : ""}`;
  return {
    kind: "shell",
    script: `${run} 3<<'${end}'\n${parse(z.string(), line, "command")}\n${end}\n`,
  };
}
