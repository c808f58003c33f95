// Turns whatever went wrong into one line.
import { BeachsideError, type ErrorCode } from "../contract/errors.js";
import { printable } from "./output.js";

export const Exit = {
  failure: 1,
  usage: 2,
  /** Where the exit code is the sandboxed command's own. `env` and `docker run` use it too. */
  notTheCommand: 125,
} as const;

/** The library's advice names calls and settings. These say the same in flags and commands. */
const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/\b(isolation|network):? "([\w-]+)"/g, "--$1 $2"],
  [/Call resume\(\) first/, "Run `beachside resume` on it first"],
  [/(Pass|pass) (\{ )?storage: "allow-unconfirmed"( \})?/, "$1 --force"],
  [
    /Pass error\.reference to recover\(\) to learn how it ended/,
    "Check whether it took effect before you repeat it",
  ],
  [/Set target to/, "Set DAYTONA_TARGET to"],
  [/ capabilities\(\) lists what it does\./, ""],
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
  const message = ADVICE.reduce((text, [from, to]) => text.replace(from, to), error.message);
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
