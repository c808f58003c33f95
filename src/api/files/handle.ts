import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { download, upload } from "../../actors/transfer.js";
import type { Call } from "../../contract/call.js";
import { BeachsideError } from "../../contract/errors.js";
import type { FilePort } from "../../contract/guest.js";
import { plainBytes } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import type { SandboxState } from "../../contract/states.js";
import type { DirectoryEntry, FileStat, WalkEntry } from "../../contract/values.js";
import type { Context } from "../context.js";
import { decodeText, lines } from "./text.js";
import type {
  OverwriteOptions,
  ReadOptions,
  SignalOptions,
  TransferOptions,
  WalkOptions,
  WriteOptions,
  WriteStreamOptions,
} from "../options.js";
import * as schema from "../schemas.js";
import { Stateful } from "../stateful.js";

const MOST_ENTRIES = 100_000;

const flag = z.boolean().default(false);
const wholeFileLimit = z
  .int()
  .nonnegative()
  .max(2048 * schema.MiB, "is at most 2 GiB; use a stream for more");
const newFile = {
  overwrite: flag,
  parents: flag,
  mode: z.int().min(0).max(0o7777, "expected permission bits such as 0o755").optional(),
};
const readOptions = schema.signalOptions.extend({
  maxBytes: wholeFileLimit.default(256 * schema.MiB),
});
const writeOptions = schema.signalOptions.extend({
  ...newFile,
  maxBytes: z.int().nonnegative().optional(),
});
const statOptions = schema.signalOptions.extend({ followSymlinks: flag });
const recursiveOptions = schema.signalOptions.extend({ recursive: flag });
const overwriteOptions = schema.signalOptions.extend({ overwrite: flag });
const timeouts = {
  timeoutSeconds: schema.seconds.default(86_400),
  inactivitySeconds: schema.seconds.default(300),
};
const transferOptions = schema.signalOptions.extend(timeouts);
const writeStreamOptions = transferOptions.extend(newFile);
const linesOptions = transferOptions.extend({ maxLineBytes: schema.byteLimit.default(schema.MiB) });
const treeOptions = transferOptions.extend({ overwrite: flag });
const downloadOptions = treeOptions.extend({
  outsideLinks: z.enum(["skip", "keep"]).default("skip"),
});
const walkOptions = transferOptions.extend({
  maxDepth: z.int().min(1).max(1024).default(64),
  maxEntries: z.int().min(1).max(1_000_000).default(MOST_ENTRIES),
  exclude: z
    .array(schema.path.transform((path) => path.replace(/^(\.\/)+|\/+$/g, "")))
    .max(1000)
    .default([]),
});
const chunkSource = z.custom<AsyncIterable<unknown> | Iterable<unknown>>(
  (value) =>
    typeof value === "object" &&
    value !== null &&
    !ArrayBuffer.isView(value) &&
    (Symbol.asyncIterator in value || Symbol.iterator in value),
  "expected a stream or an iterable of Uint8Array chunks",
);

const pathOf = (given: unknown): string => parse(schema.path, given, "path");

/** A directory's immediate entries, and whether they are all of them. */
export interface DirectoryListing {
  readonly entries: readonly DirectoryEntry[];
  /** `partial` when the directory has more than 100,000 entries. */
  readonly completeness: "complete" | "partial";
  /** ISO 8601. */
  readonly observedAt: string;
}

/** What `box.downloadDirectory()` left out. */
export interface DownloadResult {
  /** Links that would have led outside the target, as paths relative to it. */
  readonly skippedLinks: readonly string[];
}

/** A sandbox's file calls. Relative paths start at the guest user's home. */
export abstract class SandboxFiles extends Stateful<SandboxState> {
  readonly #context: Context;
  readonly #actor: SandboxActor;

  /** @internal */
  protected constructor(context: Context, actor: SandboxActor) {
    super(context, actor);
    this.#context = context;
    this.#actor = actor;
  }

  /** A whole file's bytes. One over `maxBytes` is `OUTPUT_CAPACITY`, never cut short. */
  async readFile(path: string, options?: ReadOptions): Promise<Uint8Array> {
    const { signal, maxBytes } = this.#context.options(readOptions, options);
    pathOf(path);
    return plainBytes(await this.#read((files, call) => files.read(path, maxBytes, call), signal));
  }

  /** A whole file as UTF-8. Other bytes are `INVALID_ARGUMENT`, never replaced. */
  async readTextFile(path: string, options?: ReadOptions): Promise<string> {
    return decodeText(await this.readFile(path, options), JSON.stringify(path));
  }

  /** Writes a whole file. If that fails, the old contents stay whole. */
  async writeFile(path: string, bytes: Uint8Array, options?: WriteOptions): Promise<void> {
    const { signal, maxBytes, ...request } = this.#context.options(writeOptions, options);
    pathOf(path);
    const { length } = parse(schema.bytes, bytes, "contents");
    if (maxBytes !== undefined && length > maxBytes) {
      throw refusal(
        "INVALID_ARGUMENT",
        `The contents are ${length} bytes, over the limit of ${maxBytes}. Raise maxBytes, or leave it out.`,
      );
    }
    // Copied, so that the caller may reuse its buffer at once.
    const contents = new Uint8Array(bytes);
    await this.#mutate((files, call) => files.write(path, contents, request, call), signal);
  }

  /** Writes a whole file as UTF-8. */
  async writeTextFile(path: string, text: string, options?: WriteOptions): Promise<void> {
    await this.writeFile(path, Buffer.from(parse(z.string(), text, "text")), options);
  }

  /** A file of any size, fetched no faster than you read it. */
  async *readFileStream(path: string, options?: TransferOptions): AsyncGenerator<Uint8Array> {
    const transfer = this.#context.options(transferOptions, options);
    pathOf(path);
    for await (const chunk of download(
      this.#actor,
      (files, call) => files.readStream(path, call),
      transfer,
    )) {
      yield plainBytes(chunk);
    }
  }

  /** Writes a file of any size, which appears only once it is whole. Gives the confirmed byte count. */
  async writeFileStream(
    path: string,
    chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    options?: WriteStreamOptions,
  ): Promise<number> {
    const { overwrite, parents, mode, ...transfer } = this.#context.options(
      writeStreamOptions,
      options,
    );
    pathOf(path);
    const source = parse(chunkSource, chunks, "chunks");
    return upload(
      this.#actor,
      source,
      (files, paced, call) => files.writeStream(path, paced, { overwrite, parents, mode }, call),
      transfer,
    );
  }

  /** A file's UTF-8 lines, without their `\n` or `\r\n`. One over `maxLineBytes` (1 MiB) is `OUTPUT_CAPACITY`. */
  async *readTextLines(
    path: string,
    options?: TransferOptions & { maxLineBytes?: number | undefined },
  ): AsyncGenerator<string> {
    const { maxLineBytes, ...transfer } = this.#context.options(linesOptions, options);
    yield* lines(this.readFileStream(path, transfer), path, maxLineBytes);
  }

  /** A directory's own entries, sorted by name, and whether those are all of them. */
  async readDirectory(path: string, options?: SignalOptions): Promise<DirectoryListing> {
    const { signal } = this.#context.options(schema.signalOptions, options);
    pathOf(path);
    const { entries, complete } = await this.#read(
      (files, call) => files.list(path, MOST_ENTRIES, call),
      signal,
    );
    return {
      entries,
      completeness: complete ? "complete" : "partial",
      observedAt: new Date().toISOString(),
    };
  }

  /** All of a directory's own entries, sorted by name. More than 100,000 is `OUTPUT_CAPACITY`. */
  async listFiles(path: string, options?: SignalOptions): Promise<DirectoryEntry[]> {
    const { entries, completeness } = await this.readDirectory(path, options);
    if (completeness === "complete") return [...entries];
    throw refusal(
      "OUTPUT_CAPACITY",
      `${JSON.stringify(path)} has more than ${MOST_ENTRIES} entries. Use walkFiles or readDirectory.`,
    );
  }

  /** Everything under a directory, depth first. It follows no link. */
  async *walkFiles(path: string, options?: WalkOptions): AsyncGenerator<WalkEntry> {
    const { maxDepth, maxEntries, exclude, ...transfer } = this.#context.options(
      walkOptions,
      options,
    );
    pathOf(path);
    yield* download(
      this.#actor,
      (files, call) => files.walk(path, { maxDepth, maxEntries, exclude }, call),
      transfer,
    );
  }

  /** An entry's type and metadata. A final link is described itself, unless `followSymlinks` is set. */
  async statFile(
    path: string,
    options?: SignalOptions & { followSymlinks?: boolean | undefined },
  ): Promise<FileStat> {
    const stat = await this.#stat(path, this.#context.options(statOptions, options));
    if (stat) return stat;
    throw new BeachsideError("NOT_FOUND", `No such file or directory: ${JSON.stringify(path)}.`, {
      effect: "none",
      reason: "ENOENT",
    });
  }

  /** False only when the entry is confirmed absent. A dangling link exists. */
  async fileExists(path: string, options?: SignalOptions): Promise<boolean> {
    const { signal } = this.#context.options(schema.signalOptions, options);
    return (await this.#stat(path, { signal, followSymlinks: false })) !== null;
  }

  /** Makes a directory, and with `recursive` its missing parents. */
  async makeDirectory(
    path: string,
    options?: SignalOptions & { recursive?: boolean | undefined },
  ): Promise<void> {
    const { signal, recursive } = this.#context.options(recursiveOptions, options);
    pathOf(path);
    await this.#mutate((files, call) => files.makeDirectory(path, recursive, call), signal);
  }

  /** Removes a file, link or empty directory, and with `recursive` any tree. A missing one is a success. */
  async removeFile(
    path: string,
    options?: SignalOptions & { recursive?: boolean | undefined },
  ): Promise<void> {
    const { signal, recursive } = this.#context.options(recursiveOptions, options);
    pathOf(path);
    await this.#mutate((files, call) => files.remove(path, recursive, call), signal);
  }

  /** Copies a regular file's bytes. */
  async copyFile(source: string, destination: string, options?: OverwriteOptions): Promise<void> {
    const { signal, overwrite } = this.#context.options(overwriteOptions, options);
    const [from, to] = [pathOf(source), pathOf(destination)];
    await this.#mutate((files, call) => files.copy(from, to, overwrite, call), signal);
  }

  /** Renames an entry. Across filesystems it fails and leaves the source as it was. */
  async moveFile(source: string, destination: string, options?: OverwriteOptions): Promise<void> {
    const { signal, overwrite } = this.#context.options(overwriteOptions, options);
    const [from, to] = [pathOf(source), pathOf(destination)];
    await this.#mutate((files, call) => files.move(from, to, overwrite, call), signal);
  }

  /** Copies a local directory's contents into one in the sandbox, as one archive, with modes and links. */
  async uploadDirectory(
    localPath: string,
    path: string,
    options?: TransferOptions & OverwriteOptions,
  ): Promise<void> {
    const { overwrite, ...transfer } = this.#context.options(treeOptions, options);
    const [from, to] = [pathOf(localPath), pathOf(path)];
    const { packTree } = await import("./local-tree.js");
    await upload(
      this.#actor,
      await packTree(from),
      (files, paced, call) => files.extract(to, paced, overwrite, call),
      transfer,
    );
  }

  /** Copies a sandbox directory's contents into a local one, with modes and links, and never outside it. */
  async downloadDirectory(
    path: string,
    localPath: string,
    options?: TransferOptions & OverwriteOptions & { outsideLinks?: "skip" | "keep" | undefined },
  ): Promise<DownloadResult> {
    const { overwrite, outsideLinks, ...transfer } = this.#context.options(
      downloadOptions,
      options,
    );
    const [from, to] = [pathOf(path), pathOf(localPath)];
    const { unpackTree } = await import("./local-tree.js");
    const skippedLinks = await unpackTree(
      download(this.#actor, (files, call) => files.archive(from, call), transfer),
      to,
      overwrite,
      outsideLinks,
    );
    return { skippedLinks };
  }

  #stat(
    path: string,
    { signal, followSymlinks }: SignalOptions & { followSymlinks: boolean },
  ): Promise<FileStat | null> {
    pathOf(path);
    return this.#read((files, call) => files.stat(path, followSymlinks, call), signal);
  }

  #read<T>(
    work: (files: FilePort, call: Call) => Promise<T>,
    signal: AbortSignal | undefined,
  ): Promise<T> {
    return this.#actor.readGuest(({ files }, call) => work(files, call), { signal });
  }

  #mutate(
    work: (files: FilePort, call: Call) => Promise<void>,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    return this.#actor.mutateGuest(({ files }, call) => work(files, call), { signal });
  }
}
