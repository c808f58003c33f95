// The pieces that the API's input is checked with, and the limits on each.
import * as z from "zod";
import { RESERVED_PREFIX } from "../contract/labels.js";
import type { Command } from "../contract/values.js";

export const MiB = 1024 * 1024;
/** Linux refuses a single argument or variable that is longer. */
const LONGEST_WORD = 128 * 1024 - 1;
const WEEK = 7 * 86_400;

const byteLength = (text: string): number => Buffer.byteLength(text);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const isIterable = (value: unknown): boolean =>
  typeof value === "object" &&
  value !== null &&
  (Symbol.asyncIterator in value || Symbol.iterator in value);

export const unicode = z
  .string()
  .refine(
    (text) => !/\p{Surrogate}/u.test(text),
    "holds half of a surrogate pair, which UTF-8 cannot encode",
  );

/** Text that reaches the guest exactly. */
const exact = unicode.refine(
  (text) => !text.includes("\0"),
  "holds a NUL character, which no argument, variable or path can; pass binary data as stdin or in a file",
);

export const path = exact
  .refine((text) => text !== "" && byteLength(text) < 4096, "expected a path of 1 to 4,095 bytes")
  .refine(
    (text) => !/^~(\/|$)/.test(text),
    '"~" is not expanded. In a sandbox, relative paths start at the home, which is ".". For a directory named ~, write "./~"',
  );

const word = exact.refine(
  (text) => byteLength(text) <= LONGEST_WORD,
  "is over 128 KiB, the most Linux takes in one piece; pass it as stdin or in a file",
);

const argv = z
  .array(word)
  .min(1, "is empty; name the program to run first")
  .refine(([program]) => program !== "", "the program's name is empty")
  .refine(
    (words) => words.reduce((sum, text) => sum + byteLength(text) + 9, 0) <= MiB,
    "is over 1 MiB in all; pass long input as stdin or in a file",
  );

const script = exact
  .refine((text) => byteLength(text) <= 4 * MiB, "is over 4 MiB; write it to a file and run that")
  .refine(
    (text) => !text.startsWith("\uFEFF"),
    "starts with a byte order mark, which a shell reads as part of the first command; remove it with script.slice(1)",
  )
  .refine(
    (text) => !text.includes("\r\n") || /(^|[^\r])\n/.test(text),
    'has Windows (CRLF) line endings, which a shell reads as part of each command; convert it with script.replaceAll("\\r\\n", "\\n")',
  );

export const command: z.ZodType<Command> = z.preprocess(
  (value) => {
    if (typeof value === "string") return { kind: "shell", script: value, shell: "bash" };
    return Array.isArray(value) ? { kind: "argv", argv: value as unknown } : value;
  },
  z.discriminatedUnion(
    "kind",
    [
      z.strictObject({ kind: z.literal("argv"), argv }),
      z.strictObject({ kind: z.literal("shell"), script, shell: z.literal("bash").optional() }),
    ],
    { error: 'expected a string, an array such as ["ls", "-l"], or { kind: "shell", script }' },
  ),
);

export const env = z
  .record(
    z
      .string()
      .regex(
        /^[A-Za-z_]\w*$/,
        "a variable's name is letters, digits and _, and does not start with a digit",
      ),
    exact,
    { error: "expected a plain object of strings; copy the variables you need out of process.env" },
  )
  .refine(
    (all) => Object.entries(all).every((pair) => byteLength(pair.join("=")) <= LONGEST_WORD),
    "a variable is over 128 KiB; put it in a file",
  )
  .refine(
    (all) => byteLength(Object.entries(all).join()) <= MiB / 2,
    "is over 512 KiB in all; put large values in files",
  );

export const labels = z
  .record(
    z
      .string()
      .min(1)
      .max(63)
      .refine(
        (key) => !key.startsWith(RESERVED_PREFIX),
        `keys that start with "${RESERVED_PREFIX}" are reserved`,
      ),
    exact.max(256),
  )
  .refine((all) => Object.keys(all).length <= 64, "expected at most 64 labels");

const user = z.string().regex(/^\w[\w.@$-]{0,255}$/, "expected a user's name or number");
export const launch = {
  command,
  cwd: path.optional(),
  env: env.default({}),
  user: user.optional(),
};
export const name = exact.min(1).max(200);
export const seconds = z.number().positive().max(WEEK);
export const byteLimit = z
  .int()
  .nonnegative()
  .max(16 * MiB, "is at most 16 MiB; use a stream for more");
export const port = z.int().min(1).max(65_535);
export const terminalSize = {
  columns: z.int().min(1).max(10_000),
  rows: z.int().min(1).max(10_000),
};
export const key = z.string().min(1).max(4096);

export const bytes = z.instanceof(Uint8Array, { error: "expected a Uint8Array or a Buffer" });
export const textOrBytes = z.union(
  [z.string().transform((text): Uint8Array => Buffer.from(text)), bytes],
  {
    error: "expected a string or a Uint8Array",
  },
);

export function callback<Fn>(): z.ZodType<Fn> {
  return z.custom<Fn>((value) => typeof value === "function", "expected a function");
}
