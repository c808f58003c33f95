// The client's end of a directory transfer. An archive from a sandbox is untrusted input.
import { createReadStream, createWriteStream, lstatSync, type Stats } from "node:fs";
import * as fs from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import {
  createTarDecoder,
  createTarPacker,
  type ParsedTarEntry,
  type TarPackController,
} from "modern-tar";
import { BeachsideError, type Effect, type ErrorCode } from "../../contract/errors.js";
import { leadsOutside } from "./links.js";

const CODES: Readonly<Record<string, ErrorCode>> = {
  ENOENT: "NOT_FOUND",
  EACCES: "FORBIDDEN",
  EEXIST: "CONFLICT",
  ENOSPC: "CAPACITY",
};

function localError(error: unknown, effect: Effect): BeachsideError {
  if (error instanceof BeachsideError) return error;
  const { code: reason, message } = error as NodeJS.ErrnoException;
  return new BeachsideError(
    CODES[reason ?? ""] ?? "INVALID_ARGUMENT",
    `On the local side: ${message}`,
    { effect, reason },
  );
}

/** Not the library's directory packer, which rewrites names such as `a\b` and `c:d`. */
async function packEntries(root: string, prefix: string, tar: TarPackController): Promise<void> {
  for (const child of (await fs.readdir(join(root, prefix))).sort()) {
    const name = prefix + child;
    const path = join(root, name);
    const stats = await fs.lstat(path);
    const header = { name, size: 0, mode: stats.mode & 0o777, mtime: stats.mtime };
    if (stats.isFile()) {
      const body = tar.add({ ...header, type: "file", size: stats.size });
      await pipeline(createReadStream(path), Writable.fromWeb(body));
    } else if (stats.isSymbolicLink()) {
      await tar.add({ ...header, type: "symlink", linkname: await fs.readlink(path) }).close();
    } else if (stats.isDirectory()) {
      await tar.add({ ...header, type: "directory" }).close();
      await packEntries(root, `${name}/`, tar);
    }
  }
}

export async function packTree(directory: string): Promise<AsyncIterable<unknown>> {
  try {
    await (await fs.opendir(directory)).close();
  } catch (error) {
    throw localError(error, "none");
  }
  // A generator, so that no file is opened unless the sandbox asks for the archive.
  return (async function* () {
    const { readable, controller } = createTarPacker();
    packEntries(directory, "", controller)
      .then(() => controller.finalize())
      .catch((error: unknown) => controller.error(error));
    try {
      yield* readable;
    } catch (error) {
      throw localError(error, "none");
    }
  })();
}

/** What was unpacked, parents first, by relative path. Directories have their mode. */
type Unpacked = Map<string, { directoryMode?: number }>;

function relativePath(name: string): string {
  const parts = name.split("/").filter((part) => part !== "" && part !== ".");
  if (name.startsWith("/") || parts.includes("..")) throw unsafe(name);
  return parts.join("/");
}

function unsafe(name: string): BeachsideError {
  return new BeachsideError(
    "FORBIDDEN",
    `The archive's entry ${JSON.stringify(name)} would lead outside the target, so nothing was written.`,
    { effect: "none" },
  );
}

/**
 * Not the library's unpacker, which refuses links that point outside, such as a virtualenv's Python.
 * Those are harmless here: each entry is new, and its parent is a directory that this code made.
 */
async function stageEntry(
  { header, body }: ParsedTarEntry,
  staging: string,
  unpacked: Unpacked,
): Promise<void> {
  const path = relativePath(header.name);
  const target = join(staging, path);
  const mode = (header.mode ?? 0o644) & 0o777;
  const parent = dirname(path);
  if (parent !== "." && unpacked.get(parent)?.directoryMode === undefined)
    throw unsafe(header.name);
  if (header.type === "file") {
    await pipeline(body, createWriteStream(target, { flags: "wx" }));
    await fs.chmod(target, mode);
    if (header.mtime) await fs.utimes(target, header.mtime, header.mtime);
    unpacked.set(path, {});
    return;
  }
  await body.cancel();
  if (path === "") return;
  if (header.type === "directory") await fs.mkdir(target);
  else if (header.type === "symlink") await fs.symlink(header.linkname ?? "", target);
  else if (header.type === "link") {
    const original = relativePath(header.linkname ?? "");
    if (!unpacked.has(original) || !(await fs.lstat(join(staging, original))).isFile())
      throw unsafe(header.name);
    await fs.link(join(staging, original), target);
  } else return;
  unpacked.set(path, header.type === "directory" ? { directoryMode: mode } : {});
}

/** The entries that are in the way. Throws unless all of them may be replaced. */
async function findExisting(
  root: string,
  unpacked: Unpacked,
  overwrite: boolean,
): Promise<Map<string, Stats>> {
  const existing = new Map<string, Stats>();
  for (const [path, { directoryMode }] of unpacked) {
    if (dirname(path) !== "." && !existing.get(dirname(path))?.isDirectory()) continue;
    const stats = await fs.lstat(join(root, path)).catch(() => undefined);
    if (!stats) continue;
    existing.set(path, stats);
    if (stats.isDirectory() ? directoryMode !== undefined : overwrite) continue;
    const [reason, problem] = stats.isDirectory()
      ? ["EISDIR", "is a directory. Remove it first"]
      : ["EEXIST", "exists. Pass { overwrite: true } to replace it"];
    throw new BeachsideError(
      CODES[reason] ?? "INVALID_ARGUMENT",
      `${JSON.stringify(join(root, path))} ${problem}.`,
      {
        effect: "none",
        reason,
      },
    );
  }
  return existing;
}

async function moveIntoPlace(
  staging: string,
  root: string,
  unpacked: Unpacked,
  existing: Map<string, Stats>,
): Promise<void> {
  const made: [string, number][] = [];
  for (const [path, { directoryMode }] of unpacked) {
    const target = join(root, path);
    if (directoryMode === undefined) await fs.rename(join(staging, path), target);
    else if (!existing.get(path)?.isDirectory()) {
      if (existing.has(path)) await fs.unlink(target);
      await fs.mkdir(target);
      made.push([target, directoryMode]);
    }
  }
  // Last and deepest first, because a mode may forbid entering the directory.
  for (const [target, mode] of made.reverse()) await fs.chmod(target, mode);
}

/** Unpacks the whole archive aside first, so that a failed transfer or a conflict changes nothing. */
export async function unpackTree(
  archive: AsyncIterable<Uint8Array>,
  directory: string,
  overwrite: boolean,
  outsideLinks: "skip" | "keep" = "skip",
): Promise<string[]> {
  const root = resolve(directory);
  const unpacked: Unpacked = new Map();
  let leftovers: string | undefined;
  let firstMade: string | undefined;
  let effect: Effect = "none";
  try {
    firstMade = await fs.mkdir(root, { recursive: true });
    const staging = await fs.mkdtemp(join(root, ".beachside-"));
    leftovers = staging;
    const bytes = Readable.toWeb(Readable.from(archive, { highWaterMark: 1 }));
    for await (const entry of bytes.pipeThrough<ParsedTarEntry>(
      createTarDecoder({ strict: true }),
    )) {
      await stageEntry(entry, staging, unpacked);
    }
    const bytesOf = (path: string): string => Buffer.from(path).toString("latin1");
    const layers = [bytesOf(staging), bytesOf(root)];
    const skipped = [...unpacked.keys()].filter(
      (path) =>
        outsideLinks === "skip" &&
        lstatSync(join(staging, path)).isSymbolicLink() &&
        leadsOutside(bytesOf(path), layers),
    );
    for (const path of skipped) unpacked.delete(path);
    const existing = await findExisting(root, unpacked, overwrite);
    [firstMade, effect] = [undefined, "partial"];
    await moveIntoPlace(staging, root, unpacked, existing);
    return skipped;
  } catch (error) {
    throw localError(error, effect);
  } finally {
    if (leftovers) await fs.rm(leftovers, { recursive: true, force: true });
    // Only those that are empty: another download may be using them.
    for (let made = root; firstMade && made.startsWith(firstMade); made = dirname(made))
      await fs.rmdir(made).catch(() => undefined);
  }
}
