import * as fs from "node:fs";
import { sep } from "node:path";
import { crc32 } from "node:zlib";
import { refusal } from "../actors/failures.js";
import { BeachsideError } from "../contract/errors.js";
import type { FetchedEntry } from "../contract/files.js";
import type { WalkEntry } from "../contract/values.js";
import { type Exclusions, patternFilter } from "./filter.js";
import { hasVanished, localError } from "./local/errors.js";
import { pack } from "./local/pack.js";
import { Staging } from "./local/staging.js";
import { pieces } from "./read.js";
import { type Pass, Steadiness } from "./steady.js";
import { ahead, type Transfer } from "./transfer.js";
import { walk } from "./walk.js";
import { writeStream } from "./write.js";

const ENTRIES_AT_ONCE = 1000;

interface TreeOptions extends Exclusions {
  readonly overwrite: boolean;
}

export async function uploadTree(
  transfer: Transfer,
  localRoot: string,
  path: string,
  options: TreeOptions,
): Promise<void> {
  const records = pack(localRoot, patternFilter(options), (bytes) => transfer.report({ bytes }));
  await writeStream(transfer, { kind: "unpack", path, overwrite: options.overwrite }, records);
}

/** Gives the links that were left out. */
export async function downloadTree(
  transfer: Transfer,
  root: string,
  localRoot: string,
  options: TreeOptions & { readonly outsideLinks: "skip" | "keep" },
): Promise<string[]> {
  let staging: Staging | undefined;
  try {
    staging = new Staging(localRoot);
    const download = new Download(transfer, root, staging);
    const filter = patternFilter(options);
    for await (const batch of walk(transfer, root, { maxDepth: 4096, filter }))
      await download.take(batch);
    const skipped = options.outsideLinks === "skip" ? staging.dropOutsideLinks() : [];
    staging.moveIntoPlace(options.overwrite);
    return skipped;
  } catch (error) {
    throw localError(error, "none");
  } finally {
    await staging?.remove();
  }
}

class Download {
  /** The first path that each file with several names was written to. */
  readonly #originals = new Map<string, string>();
  #bytes = 0;

  constructor(
    readonly transfer: Transfer,
    readonly root: string,
    readonly staging: Staging,
  ) {}

  /** The sandbox reads the next entries while these are written. */
  async take(entries: readonly WalkEntry[]): Promise<void> {
    const fetchFrom = (start: number): Promise<FetchedEntry[]> | undefined => {
      const paths = entries.slice(start, start + ENTRIES_AT_ONCE).map((each) => each.relativePath);
      if (paths.length === 0) return undefined;
      return ahead(this.transfer.ask((files, call) => files.fetch(this.root, paths, call)));
    };
    for (let start = 0, coming = fetchFrom(0); coming;) {
      const fetched: FetchedEntry[] = await coming;
      const listed = entries.slice(start, (start += fetched.length));
      coming = fetchFrom(start);
      // Lets that request leave before this turn of the event loop is spent on writing.
      await new Promise(setImmediate);
      for (const [index, entry] of listed.entries())
        await this.#stage(entry, fetched[index] ?? { type: "gone" });
      this.transfer.report({ bytes: this.#bytes });
    }
  }

  async #stage({ type, name, path, relativePath }: WalkEntry, entry: FetchedEntry): Promise<void> {
    const { staging } = this;
    if (sep !== "/" && /[\\:]/.test(name))
      throw refusal("INVALID_ARGUMENT", `${JSON.stringify(path)} cannot be a name on this system.`);
    // An entry listed as a directory is made as one even if it has changed since, as its children
    // may follow.
    if (type === "directory") {
      staging.addDirectory(relativePath);
      if (entry.type === "directory") staging.setDirectoryMode(relativePath, entry.mode);
    } else if (entry.type === "symlink") staging.addLink(relativePath, entry.target);
    else if (entry.type === "file") {
      const original = entry.inode && this.#originals.get(entry.inode);
      if (original) return staging.addHardLink(relativePath, original);
      const file = staging.addFile(relativePath);
      try {
        if (entry.bytes) fs.writeFileSync(file, entry.bytes);
        else if (!(await this.#copyLarge(path, file))) return staging.drop(relativePath);
        this.#bytes += entry.bytes?.length ?? fs.fstatSync(file).size;
        fs.fchmodSync(file, entry.mode);
        const modified = new Date(entry.modifiedSeconds * 1000);
        fs.futimesSync(file, modified, modified);
        if (entry.inode) this.#originals.set(entry.inode, relativePath);
      } finally {
        fs.closeSync(file);
      }
    }
  }

  /** False if it has vanished. */
  async #copyLarge(path: string, file: number): Promise<boolean> {
    const steadiness = new Steadiness(path);
    let reported = 0;
    for (;;) {
      let pass: Pass | undefined;
      let size = 0;
      try {
        let [length, checksum, wanted, disturbed] = [0, 0, 0, false];
        let first: string | null | undefined;
        for await (const piece of pieces(this.transfer, path, { needsVersion: true })) {
          if (first === undefined) [first, size] = [piece.version, piece.size];
          wanted = steadiness.lengthFor(size);
          disturbed ||= first === null || piece.version !== first;
          for (const whole of piece.chunks) {
            const chunk = whole.subarray(0, wanted - length);
            for (let done = 0; done < chunk.length;)
              done += fs.writeSync(file, chunk, done, chunk.length - done, length + done);
            if (chunk.length > 0) checksum = crc32(chunk, checksum);
            length += chunk.length;
          }
          if (length > reported) this.transfer.report({ bytes: this.#bytes + (reported = length) });
          if (length === wanted) break;
        }
        fs.ftruncateSync(file, length);
        if (length === wanted) pass = { length, checksum, disturbed };
      } catch (error) {
        if (hasVanished(error)) return false;
        if (!(error instanceof BeachsideError) || error.reason !== "ESTALE") throw error;
      }
      if (steadiness.accepts(pass, size)) return true;
    }
  }
}
