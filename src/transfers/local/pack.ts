// A local tree as records, parents first: a line of JSON, and for a file its contents.
//
//   ["directory", path, mode]    ["symlink", path, target]    ["file", path, mode, modified, size]
//
// A later record of the same file replaces the one before, which tar cannot say of a file that
// shrank while it was read. Calls are synchronous because small files take a tenth of the time.
import * as fs from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { exactPath, nameFrom, under } from "../../contract/names.js";
import type { Filter } from "../filter.js";
import { Steadiness } from "../steady.js";
import { MiB } from "../transfer.js";
import { hasVanished, localError } from "./errors.js";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const PERMISSIONS = 0o777;
const TURN_MS = 10;

const record = (...fields: readonly (string | number)[]): Buffer =>
  Buffer.from(`${JSON.stringify(fields)}\n`);

/** Undefined for an entry that has gone since it was listed. */
function unlessVanished<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (hasVanished(error)) return undefined;
    throw error;
  }
}

class Packer {
  readonly #buffer = Buffer.allocUnsafe(MiB);
  /** Of files' contents, counting each file once. */
  bytes = 0;

  constructor(readonly root: string) {}

  /** Each chunk is valid until the next is asked for. */
  *records(filter: Filter): Generator<Uint8Array> {
    const pending = this.#children("", filter);
    for (let next; (next = pending.pop());) {
      const [path, rules] = next;
      const place = this.#place(path);
      const stats = unlessVanished(() => fs.lstatSync(place));
      if (!stats || rules.excludes(path, stats.isDirectory())) continue;
      if (stats.isFile()) yield* this.#file(path);
      else if (stats.isSymbolicLink()) {
        const target = unlessVanished(() => fs.readlinkSync(place, "buffer"));
        if (target) yield record("symlink", path, nameFrom(target));
      } else if (stats.isDirectory()) {
        yield record("directory", path, stats.mode & PERMISSIONS);
        for (const child of unlessVanished(() => this.#children(path, rules)) ?? [])
          pending.push(child);
      }
    }
  }

  #place(path: string): string | Buffer {
    return exactPath(`${this.root}/${path}`);
  }

  #children(directory: string, filter: Filter): [string, Filter][] {
    // A name that is replaced meanwhile can be listed twice.
    const names = [...new Set(fs.readdirSync(this.#place(directory), "buffer").map(nameFrom))];
    const ignoreFile = this.#place(under(directory, ".gitignore"));
    const gitignore =
      filter.readsGitignore && names.includes(".gitignore")
        ? unlessVanished(() => fs.readFileSync(ignoreFile, "utf8"))
        : undefined;
    const rules = filter.within(directory, gitignore);
    return names.reverse().map((name) => [under(directory, name), rules]);
  }

  *#file(path: string): Generator<Uint8Array> {
    const flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
    const file = unlessVanished(() => fs.openSync(this.#place(path), flags));
    if (file === undefined) return;
    try {
      const steadiness = new Steadiness(`${this.root}/${path}`);
      const before = this.bytes;
      for (let stats = fs.fstatSync(file); stats.isFile();) {
        const { mode, mtimeMs, size } = stats;
        const length = steadiness.lengthFor(size);
        let [checksum, isWhole] = [0, true];
        yield record("file", path, mode & PERMISSIONS, mtimeMs / 1000, length);
        for (let offset = 0; offset < length; offset += MiB) {
          const chunk = this.#buffer.subarray(0, Math.min(MiB, length - offset));
          isWhole &&= fs.readSync(file, chunk, 0, chunk.length, offset) === chunk.length;
          checksum = crc32(chunk, checksum);
          this.bytes = Math.max(this.bytes, before + offset + chunk.length);
          yield chunk;
        }
        stats = fs.fstatSync(file);
        const disturbed = stats.mtimeMs !== mtimeMs || stats.size !== size;
        if (steadiness.accepts(isWhole ? { length, checksum, disturbed } : undefined, size)) return;
      }
    } finally {
      fs.closeSync(file);
    }
  }
}

export async function* pack(
  root: string,
  filter: Filter,
  onRead: (bytes: number) => void,
): AsyncGenerator<Uint8Array> {
  const packer = new Packer(root);
  let turnEnds = performance.now() + TURN_MS;
  try {
    for (const chunk of packer.records(filter)) {
      yield chunk;
      if (performance.now() < turnEnds) continue;
      onRead(packer.bytes);
      await nextTurn();
      turnEnds = performance.now() + TURN_MS;
    }
    onRead(packer.bytes);
  } catch (error) {
    throw localError(error, "none");
  }
}
