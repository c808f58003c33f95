// The options of the file calls: what callers write, and how it is checked.
import * as z from "zod";
import type { TransferProgress } from "../../contract/files.js";
import { ESCAPED_BYTE } from "../../contract/names.js";
import { parse } from "../../contract/parse.js";
import { signalOptions, type SignalOptions } from "../options.js";
import * as schema from "../schemas.js";

const { MiB } = schema;
const flag = z.boolean().default(false);
const size = z.int().nonnegative();

/** The most entries that a listing has, and a walk unless it is told otherwise. */
export const MOST_ENTRIES = 100_000;

/** Checks a path. It may hold the escapes that a listing uses for bytes that are not UTF-8. */
export function pathOf(given: string): string {
  const escapes = new RegExp(ESCAPED_BYTE, "gu");
  parse(schema.path, typeof given === "string" ? given.replace(escapes, "?") : given, "path");
  return given;
}

/** Which part of a file to read. A range that goes past the end gives what there is. */
export interface RangeOptions {
  /** In bytes. Default 0. */
  offset?: number | undefined;
  /** In bytes. By default, all the rest. */
  length?: number | undefined;
}
const range = { offset: size.optional(), length: size.optional() };

/** The options of `box.readFile()` and `box.readTextFile()`. */
export interface ReadOptions extends SignalOptions, RangeOptions {
  /** More than this is `OUTPUT_CAPACITY`. Default 256 MiB, at most 2 GiB. */
  maxBytes?: number | undefined;
}
export const read = signalOptions.extend({
  ...range,
  maxBytes: size.max(2048 * MiB, "is at most 2 GiB; use a stream for more").default(256 * MiB),
});

/** The options of a call whose destination may already exist. */
export interface OverwriteOptions extends SignalOptions {
  /** Default false: an existing entry is a `CONFLICT`. */
  overwrite?: boolean | undefined;
}
export const overwrite = signalOptions.extend({ overwrite: flag });

/** How a written file is made. */
export interface NewFileOptions extends OverwriteOptions {
  /** Permission bits, such as `0o755`. By default an overwritten file keeps its own. */
  mode?: number | undefined;
  /** Make missing parent directories. Default false. */
  parents?: boolean | undefined;
}
const newFile = {
  overwrite: flag,
  parents: flag,
  mode: z.int().min(0).max(0o7777, "expected permission bits such as 0o755").optional(),
};

/** The options of `box.writeFile()` and `box.writeTextFile()`. */
export interface WriteOptions extends NewFileOptions {
  /** Refuse contents longer than this. By default there is no limit. */
  maxBytes?: number | undefined;
}
export const write = signalOptions.extend({ ...newFile, maxBytes: size.optional() });

/** The time limits and progress of a streamed upload or download. */
export interface TransferOptions extends SignalOptions {
  /** How long the whole transfer may take. Default one day. */
  timeoutSeconds?: number | undefined;
  /** How long it may go without moving a chunk. Default 300. */
  inactivitySeconds?: number | undefined;
  /** Called as bytes move. It is not awaited, and what it throws does not stop the transfer. */
  onProgress?: ((progress: TransferProgress) => unknown) | undefined;
}
const timed = signalOptions.extend({
  timeoutSeconds: schema.seconds.default(86_400),
  inactivitySeconds: schema.seconds.default(300),
});
const transfer = timed.extend({
  onProgress: schema.callback<(progress: TransferProgress) => unknown>().optional(),
});
export const readStream = transfer.extend(range);
export const lines = transfer.extend({ maxLineBytes: schema.byteLimit.default(MiB) });

/** The options of `box.writeFileStream()`. */
export interface WriteStreamOptions extends NewFileOptions, TransferOptions {}
export const writeStream = transfer.extend(newFile);
export const chunks = z.custom<AsyncIterable<unknown> | Iterable<unknown>>(
  (value) => schema.isIterable(value) && !ArrayBuffer.isView(value),
  "expected a stream or an iterable of Uint8Array chunks",
);

/** What to leave out of a tree. */
export interface ExcludeOptions {
  /** Up to 1,000 `.gitignore` patterns, such as `node_modules` or `*.log`. */
  exclude?: readonly string[] | undefined;
  /** Also leave out what the tree's own `.gitignore` files do. Default false. */
  gitignore?: boolean | undefined;
}
const pattern = z
  .string()
  .max(4096)
  .refine((text) => !/[\r\n]/.test(text), "holds a line break; give each pattern on its own")
  // Git matches nothing with a leading `./`, so the files that it names would not be excluded.
  .transform((text) => text.replace(/^(!?)\.\//, "$1/"));
const exclusions = { exclude: z.array(pattern).max(1000).default([]), gitignore: flag };

/** The options of `box.uploadDirectory()`. */
export interface UploadOptions extends TransferOptions, OverwriteOptions, ExcludeOptions {}
export const upload = transfer.extend({ overwrite: flag, ...exclusions });

/** The options of `box.downloadDirectory()`. */
export interface DownloadOptions extends UploadOptions {
  /** With `keep`, links that lead outside the target are made too. Default `skip`. */
  outsideLinks?: "skip" | "keep" | undefined;
}
export const download = upload.extend({ outsideLinks: z.enum(["skip", "keep"]).default("skip") });

/** The options of `box.walkFiles()`. */
export interface WalkOptions extends Omit<TransferOptions, "onProgress"> {
  /** Default 64, at most 1,024. */
  maxDepth?: number | undefined;
  /** One more is `OUTPUT_CAPACITY`. Default 100,000, at most 1,000,000. */
  maxEntries?: number | undefined;
  /** Exact paths relative to the root, left out with everything under them. */
  exclude?: readonly string[] | undefined;
}
export const walk = timed.extend({
  maxDepth: z.int().min(1).max(1024).default(64),
  maxEntries: z.int().min(1).max(1_000_000).default(MOST_ENTRIES),
  exclude: z
    .array(schema.path.transform((path) => path.replace(/^(\.\/)+|\/+$/g, "")))
    .max(1000)
    .default([]),
});

/** The options of `box.watchFiles()`. Its `signal` also ends the watch. */
export interface WatchOptions extends SignalOptions, Pick<ExcludeOptions, "exclude"> {}
export const watch = signalOptions.extend({ exclude: exclusions.exclude });

/** What `box.editFile()` replaces. In a file with CRLF line endings, `\n` stands for them. */
export interface EditInput {
  /** Exact text, not a pattern. Up to 4 MiB. */
  find: string;
  /** Up to 4 MiB. */
  replace: string;
  /** Replace every match. By default there must be exactly one. */
  all?: boolean | undefined;
}
const text = schema.unicode.refine(
  (given) => Buffer.byteLength(given) <= 4 * MiB,
  "is over 4 MiB; use writeFile",
);
export const edit = z.strictObject({
  find: text.min(1, "is empty; give the text to replace"),
  replace: text,
  all: flag,
});

export const stat = signalOptions.extend({ followSymlinks: flag });
export const recursive = signalOptions.extend({ recursive: flag });
