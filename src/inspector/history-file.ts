// A saved history is JSON Lines: each line is one event of `client.on("transition")`.
import { open, writeFile } from "node:fs/promises";
import * as z from "zod";
import { BeachsideError } from "../contract/errors.js";
import type { TransitionEvent } from "../contract/events.js";
import { describeIssues } from "../contract/parse.js";
import { referenceSchemas } from "../contract/references.js";
import { OPERATION_KINDS } from "../contract/states.js";
import { KINDS } from "../diagram/outline.js";
import { machines } from "../machines/index.js";
import type { History } from "./history.js";

const MAX_FILE_MIB = 256;
/** The last moment that a `Date` can hold. */
const END_OF_TIME = 8.64e15;

const name = z.string().min(1);
const transitionSchema = z
  .object({
    kind: z.enum(KINDS),
    id: name,
    operation: z.enum(OPERATION_KINDS).optional(),
    resourceId: name.optional(),
    labels: z.record(z.string(), z.string()).optional(),
    name: z.string().optional(),
    program: z.string().optional(),
    exitCode: z.int().nullish(),
    signal: name.nullish(),
    timedOut: z.boolean().optional(),
    path: z.string().optional(),
    from: name.nullable(),
    to: name,
    step: name.optional(),
    event: name,
    at: z.number().min(0).max(END_OF_TIME),
    previousId: name.optional(),
    error: z.object({ code: name, effect: name, message: z.string() }).optional(),
    reference: referenceSchemas.operation.optional(),
  })
  .refine(
    ({ kind, from, to }) =>
      [from ?? to, to].every((state) => Object.hasOwn(machines[kind].states, state)),
    "it names a state that this version of Beachside does not have",
  );

function invalid(message: string): BeachsideError {
  return new BeachsideError("INVALID_ARGUMENT", message, { effect: "none" });
}

function fileError(verb: "read" | "write", path: string, error: unknown): BeachsideError {
  if (error instanceof BeachsideError) return error;
  const { code: reason, message } = error as NodeJS.ErrnoException;
  const code = reason === "ENOENT" ? "NOT_FOUND" : "INVALID_ARGUMENT";
  const effect = verb === "write" && reason === "ENOSPC" ? "partial" : "none";
  return new BeachsideError(code, `Cannot ${verb} the history ${path}: ${message}`, {
    effect,
    reason,
  });
}

/** The messages leave the line's text out: a file given by mistake may hold secrets. */
function parseLine(line: string, where: string): TransitionEvent {
  const damaged = (problem: string): BeachsideError =>
    invalid(`${where} ${problem}. Remove that line, or save the history again.`);
  let json: unknown;
  try {
    json = JSON.parse(line);
  } catch {
    throw damaged("is not complete JSON in UTF-8");
  }
  const { data, error } = transitionSchema.safeParse(json);
  if (error) throw damaged(`is not a transition (${describeIssues(error)})`);
  return data as TransitionEvent;
}

export async function readHistory(path: string, history: History): Promise<void> {
  try {
    await using file = await open(path);
    if ((await file.stat()).size > MAX_FILE_MIB * 2 ** 20)
      throw invalid(
        `${path} is over ${MAX_FILE_MIB} MiB. Open its last lines, as tail gives them.`,
      );
    let number = 0;
    for await (const line of file.readLines({ autoClose: false })) {
      number += 1;
      // A byte order mark counts as white space here.
      const text = line.trim();
      if (text) history.add(parseLine(text, `Line ${number} of ${path}`));
    }
  } catch (error) {
    throw fileError("read", path, error);
  }
}

export async function writeHistory(path: string, history: History): Promise<void> {
  const lines = history.all().map(({ transition }) => `${JSON.stringify(transition)}\n`);
  await writeFile(path, lines.join("")).catch((error: unknown) => {
    throw fileError("write", path, error);
  });
}
