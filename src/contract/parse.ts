import type * as z from "zod";
import { BeachsideError } from "./errors.js";

/** Names each problem and where it is. Values are left out, because they may be secrets. */
export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 5)
    .map((issue) => {
      const cause = issue.code === "invalid_key" ? (issue.issues[0] ?? issue) : issue;
      const message = cause.message.replace(/^Invalid input: /, "");
      // A key such as `TOKEN=abc` is a name and a value run together.
      const path = issue.path.join(".").replace(/=.*/s, "=…");
      return path ? `${path}: ${message}` : message;
    })
    .join("; ");
}

/** Checks a caller's input, or throws `INVALID_ARGUMENT` naming `what` was wrong. */
export function parse<Output>(schema: z.ZodType<Output>, input: unknown, what: string): Output {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new BeachsideError("INVALID_ARGUMENT", `Invalid ${what}: ${describeIssues(result.error)}`, {
    effect: "none",
  });
}
