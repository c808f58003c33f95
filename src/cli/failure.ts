// Turns whatever went wrong into one line.
import { Advice } from "../contract/advice.js";
import { BeachsideError, type ErrorCode } from "../contract/errors.js";
import { printable } from "./output.js";

export const Exit = {
  failure: 1,
  usage: 2,
  /**
   * For a failure of the CLI itself, where other codes are the sandboxed command's. As in `env` and
   * `docker run`.
   */
  notTheCommand: 125,
} as const;

/** The library's advice, in flags and commands. One that is missing here does not compile. */
const IN_COMMANDS: Readonly<Record<(typeof Advice)[keyof typeof Advice], string>> = {
  [Advice.resume]: "Run `beachside resume` on it first.",
  [Advice.allowUnconfirmed]: "Flush your writers, then pass --force.",
  [Advice.recover]: "Check whether it took effect before you repeat it.",
  [Advice.useDocker]: "pass --provider docker",
  [Advice.capabilities]: "",
  [Advice.chooseTarget]: "Set DAYTONA_TARGET to one that is:",
};

/** How a message names a setting or an input, and the flag that stands for it. */
const AS_FLAGS: readonly (readonly [RegExp, string])[] = [
  [/\b(isolation|network):? "([\w-]+)"/g, "--$1 $2"],
  [/^Invalid \w+ config: (network|endpoint|image):( Invalid option:)?/, "Invalid --$1:"],
  [/^Invalid \w+ input: lifecycle\.lifetimeSeconds:/, "Invalid --lifetime, in seconds:"],
  [/^Invalid \w+( input)?: labels\./, "Invalid --label "],
];

export function invalid(message: string, code: ErrorCode = "INVALID_ARGUMENT"): BeachsideError {
  return new BeachsideError(code, message, { effect: "none" });
}

export function hasCode(error: unknown, code: ErrorCode): error is BeachsideError {
  return error instanceof BeachsideError && error.code === code;
}

export function explain(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const message = [...Object.entries(IN_COMMANDS), ...AS_FLAGS]
    .reduce((text, [from, to]) => text.replace(from, to), error.message)
    .trimEnd();
  const left = error instanceof BeachsideError ? Object.values({ ...error.outcome }) : [];
  return [message, ...left.map(({ kind, id }) => `The ${kind} ${id} may remain.`)].join(" ");
}

export function failureLine(message: string): string {
  return `beachside: ${printable(message.trim().replace(/\s*\n\s*/g, " "))}\n`;
}

/** An error as programs get it. */
export function failureJson(error: unknown): object {
  const details = error instanceof BeachsideError ? error : undefined;
  const { code = "INTERNAL", effect = "unknown", reason, reference, outcome } = details ?? {};
  return { code, effect, message: explain(error), reason, reference, outcome };
}
