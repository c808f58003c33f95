import { Readable } from "node:stream";
import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import { ignore } from "../../actors/notify.js";
import { changeFile } from "../../actors/operations/change-file.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import { parse } from "../../contract/parse.js";
import type { SandboxState } from "../../contract/states.js";
import type { DirectoryEntry, FileStat, WalkEntry } from "../../contract/values.js";
import { readStream, readWhole } from "../../transfers/read.js";
import { Transfer } from "../../transfers/transfer.js";
import { atMost, exactFilter, list, walk } from "../../transfers/walk.js";
import { writeStream, writeWhole } from "../../transfers/write.js";
import { optionsOf, signalOptions, type SignalOptions } from "../options.js";
import * as schema from "../schemas.js";
import { Stateful } from "../stateful.js";
import * as rules from "./options.js";
import {
  type DownloadOptions,
  type EditInput,
  MOST_ENTRIES,
  type OverwriteOptions,
  pathOf,
  type RangeOptions,
  type ReadOptions,
  type TransferOptions,
  type UploadOptions,
  type WalkOptions,
  type WatchOptions,
  type WriteOptions,
  type WriteStreamOptions,
} from "./options.js";
import { decodeText, lines } from "./text.js";
import { type FileWatch, watchFiles } from "./watch.js";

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
  readonly #actor: SandboxActor;

  /** @internal */
  protected constructor(actor: SandboxActor) {
    super(actor);
    this.#actor = actor;
  }

  /** A file's bytes, or a range of them. More than `maxBytes` is `OUTPUT_CAPACITY`, never cut short. */
  async readFile(path: string, options?: ReadOptions): Promise<Uint8Array> {
    const { signal, ...range } = this.#options(rules.read, options);
    const transfer = new Transfer(this.#actor, { signal });
    return transfer.run(() => readWhole(transfer, pathOf(path), range));
  }

  /** Reads a file as UTF-8 text. Invalid bytes are `INVALID_ARGUMENT`, never replaced. */
  async readTextFile(path: string, options?: ReadOptions): Promise<string> {
    return decodeText(await this.readFile(path, options), JSON.stringify(path));
  }

  /** Writes a whole file. If that fails, the old contents stay whole. */
  async writeFile(path: string, bytes: Uint8Array, options?: WriteOptions): Promise<void> {
    const { signal, maxBytes, ...request } = this.#options(rules.write, options);
    const change = { kind: "write", path: pathOf(path), isStream: false, ...request } as const;
    const { length } = parse(schema.bytes, bytes, "contents");
    if (maxBytes !== undefined && length > maxBytes) {
      const message = `The contents are ${length} bytes, over the limit of ${maxBytes}. Raise maxBytes, or leave it out.`;
      throw refusal("INVALID_ARGUMENT", message);
    }
    const transfer = new Transfer(this.#actor, { signal });
    // Copied, so that the caller may reuse its buffer at once.
    await transfer.run(() => writeWhole(transfer, change, new Uint8Array(bytes)));
  }

  /** Writes a whole file as UTF-8. */
  async writeTextFile(path: string, text: string, options?: WriteOptions): Promise<void> {
    await this.writeFile(path, Buffer.from(parse(z.string(), text, "text")), options);
  }

  /** Replaces text in one step, and keeps every other byte. No match, or several, is `CONFLICT`. */
  async editFile(path: string, edit: EditInput, options?: SignalOptions): Promise<void> {
    const { signal } = this.#options(signalOptions, options);
    const given = { path: pathOf(path), ...parse(rules.edit, edit, "edit") };
    await changeFile(this.#actor, { kind: "edit", ...given }, signal);
  }

  /** Watches a directory tree. Resolves once the watch is in place, with the changes from then on. */
  watchFiles(path: string, options?: WatchOptions): Promise<FileWatch> {
    return watchFiles(this.#actor, path, options);
  }

  /** A file of any size, fetched at most 8 MiB ahead of what you have read. */
  async *readFileStream(
    path: string,
    options?: TransferOptions & RangeOptions,
  ): AsyncGenerator<Uint8Array> {
    const { offset, length, ...limits } = this.#options(rules.readStream, options);
    pathOf(path);
    const transfer = new Transfer(this.#actor, limits);
    yield* transfer.yielding(readStream(transfer, path, { offset, length }));
  }

  /** Writes a file of any size, which appears only once it is whole. Gives the bytes written. */
  async writeFileStream(
    path: string,
    chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    options?: WriteStreamOptions,
  ): Promise<number> {
    // Until it is read, nothing listens to a stream, and an error such as a missing file would crash.
    if (chunks instanceof Readable) chunks.on("error", ignore);
    const { overwrite, parents, mode, ...limits } = this.#options(rules.writeStream, options);
    const file = { path: pathOf(path), overwrite, parents, mode };
    const change = { kind: "write", isStream: true, ...file } as const;
    const source = parse(rules.chunks, chunks, "chunks");
    const transfer = new Transfer(this.#actor, limits);
    return transfer.run(() =>
      writeStream(transfer, change, source, (bytes) => transfer.report({ bytes })),
    );
  }

  /** A file's UTF-8 lines, without their `\n` or `\r\n`. One over `maxLineBytes` (1 MiB) is `OUTPUT_CAPACITY`. */
  async *readTextLines(
    path: string,
    options?: TransferOptions & { maxLineBytes?: number | undefined },
  ): AsyncGenerator<string> {
    const { maxLineBytes, ...limits } = this.#options(rules.lines, options);
    yield* lines(this.readFileStream(path, limits), path, maxLineBytes);
  }

  /** A directory's own entries, sorted by name, and whether those are all of them. */
  async readDirectory(path: string, options?: SignalOptions): Promise<DirectoryListing> {
    const transfer = new Transfer(this.#actor, this.#options(signalOptions, options));
    const entries = await transfer.run(() => list(transfer, pathOf(path), MOST_ENTRIES));
    return {
      entries: entries.slice(0, MOST_ENTRIES),
      completeness: entries.length > MOST_ENTRIES ? "partial" : "complete",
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
    const { maxDepth, maxEntries, exclude, ...limits } = this.#options(rules.walk, options);
    pathOf(path);
    const transfer = new Transfer(this.#actor, limits);
    const entries = walk(transfer, path, { maxDepth, filter: exactFilter(exclude) });
    yield* transfer.yielding(atMost(entries, path, maxEntries));
  }

  /** An entry's type and metadata. A final link is described itself, unless `followSymlinks` is set. */
  async statFile(
    path: string,
    options?: SignalOptions & { followSymlinks?: boolean | undefined },
  ): Promise<FileStat> {
    const stat = await this.#stat(pathOf(path), this.#options(rules.stat, options));
    if (stat) return stat;
    throw new BeachsideError("NOT_FOUND", `No such file or directory: ${JSON.stringify(path)}.`, {
      effect: "none",
      reason: "ENOENT",
    });
  }

  /** False only when the entry is confirmed absent. A dangling link exists. */
  async fileExists(path: string, options?: SignalOptions): Promise<boolean> {
    const { signal } = this.#options(signalOptions, options);
    return (await this.#stat(pathOf(path), { signal, followSymlinks: false })) !== null;
  }

  /** Makes a directory, and with `recursive` its missing parents. */
  async makeDirectory(
    path: string,
    options?: SignalOptions & { recursive?: boolean | undefined },
  ): Promise<void> {
    const { signal, recursive } = this.#options(rules.recursive, options);
    await changeFile(this.#actor, { kind: "mkdir", path: pathOf(path), recursive }, signal);
  }

  /** Removes a file, link or empty directory, and with `recursive` any tree. A missing one is a success. */
  async removeFile(
    path: string,
    options?: SignalOptions & { recursive?: boolean | undefined },
  ): Promise<void> {
    const { signal, recursive } = this.#options(rules.recursive, options);
    await changeFile(this.#actor, { kind: "remove", path: pathOf(path), recursive }, signal);
  }

  /** Copies a regular file's bytes. */
  async copyFile(source: string, destination: string, options?: OverwriteOptions): Promise<void> {
    const { signal, overwrite } = this.#options(rules.overwrite, options);
    const paths = { source: pathOf(source), path: pathOf(destination) };
    await changeFile(this.#actor, { kind: "copy", ...paths, overwrite }, signal);
  }

  /** Renames an entry. Across filesystems it fails and leaves the source as it was. */
  async moveFile(source: string, destination: string, options?: OverwriteOptions): Promise<void> {
    const { signal, overwrite } = this.#options(rules.overwrite, options);
    const paths = { source: pathOf(source), path: pathOf(destination) };
    await changeFile(this.#actor, { kind: "move", ...paths, overwrite }, signal);
  }

  /** Copies a local directory's contents into one in the sandbox, with modes and links. */
  async uploadDirectory(localPath: string, path: string, options?: UploadOptions): Promise<void> {
    const checked = this.#options(rules.upload, options);
    const { uploadTree } = await import("../../transfers/trees.js");
    const transfer = new Transfer(this.#actor, checked);
    await transfer.run(() => uploadTree(transfer, pathOf(localPath), pathOf(path), checked));
  }

  /** Copies a sandbox directory's contents into a local one, with modes and links, and never outside it. */
  async downloadDirectory(
    path: string,
    localPath: string,
    options?: DownloadOptions,
  ): Promise<DownloadResult> {
    const checked = this.#options(rules.download, options);
    const { downloadTree } = await import("../../transfers/trees.js");
    const transfer = new Transfer(this.#actor, checked);
    const skippedLinks = await transfer.run(() =>
      downloadTree(transfer, pathOf(path), pathOf(localPath), checked),
    );
    return { skippedLinks };
  }

  #stat(
    path: string,
    { signal, followSymlinks }: SignalOptions & { followSymlinks: boolean },
  ): Promise<FileStat | null> {
    return this.#actor.readGuest(({ files }, call) => files.stat(path, followSymlinks, call), {
      signal,
    });
  }

  #options<Output extends SignalOptions>(rule: z.ZodType<Output>, given: unknown): Output {
    return optionsOf(this.#actor.runtime, rule, given);
  }
}
