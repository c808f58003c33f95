// Reads a Dockerfile and the files that it builds from.
import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { lstat, readdir, readFile, readlink, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { packTar, type TarEntry } from "modern-tar";
import { BeachsideError } from "../../contract/errors.js";
import type { Dockerfile } from "../../contract/session.js";
import type { DockerfileSource } from "../../contract/values.js";
import { select, type Selection, sourcesOf } from "./patterns.js";

const MOST_MIB = 512;
const ENTRY_BYTES = 512;
/** The same for every entry, so that equal files make an equal archive. Some tools refuse 1970. */
const MODIFIED = new Date("2000-01-01T00:00:00Z");

function invalid(message: string): BeachsideError {
  return new BeachsideError("INVALID_ARGUMENT", message, { effect: "none" });
}

/** In order of name, each directory before its contents. Links are not followed. */
async function* walk(
  root: string,
  selection: Selection,
  parent = "",
): AsyncGenerator<[string, Stats]> {
  for (const name of (await readdir(join(root, parent))).sort()) {
    const path = parent + name;
    const [isIncluded, mayEnter] = [selection.includes(path), selection.enters(path)];
    if (!isIncluded && !mayEnter) continue;
    const stats = await lstat(join(root, path));
    if (isIncluded) yield [path, stats];
    if (mayEnter && stats.isDirectory()) yield* walk(root, selection, `${path}/`);
  }
}

async function entryFor(root: string, name: string, stats: Stats): Promise<TarEntry | undefined> {
  const header = { name, size: 0, mode: stats.mode & 0o777, mtime: MODIFIED };
  if (stats.isDirectory()) return { header: { ...header, name: `${name}/`, type: "directory" } };
  if (stats.isSymbolicLink())
    return { header: { ...header, type: "symlink", linkname: await readlink(join(root, name)) } };
  if (!stats.isFile()) return undefined;
  const body = await readFile(join(root, name));
  return { header: { ...header, size: body.length }, body };
}

async function pack(root: string, selection: Selection, signal?: AbortSignal): Promise<Uint8Array> {
  const found: [string, Stats][] = [];
  let bytes = 0;
  for await (const [path, stats] of walk(root, selection)) {
    signal?.throwIfAborted();
    found.push([path, stats]);
    bytes += ENTRY_BYTES + (stats.isFile() ? stats.size : 0);
    if (bytes > MOST_MIB * 2 ** 20) {
      throw invalid(
        `The build's context passes ${MOST_MIB} MiB at ${join(root, path)}. List what the build does not need in .dockerignore.`,
      );
    }
  }
  const entries: TarEntry[] = [];
  for (const [path, stats] of found) {
    signal?.throwIfAborted();
    const entry = await entryFor(root, path, stats);
    if (entry) entries.push(entry);
  }
  return packTar(entries);
}

async function firstText(...paths: string[]): Promise<string> {
  for (const path of paths) {
    try {
      return await readFile(path, "utf8");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
  }
  return "";
}

async function read(
  { value, context }: DockerfileSource,
  signal?: AbortSignal,
): Promise<Dockerfile> {
  const file = (await stat(value)).isDirectory() ? join(value, "Dockerfile") : value;
  const text = (await readFile(file, "utf8")).replace(/^\uFEFF/, "");
  if (!/^\s*FROM\s/im.test(text))
    throw invalid(`${file} is not a Dockerfile: it has no FROM line.`);
  const root = context ?? dirname(file);
  const sources = sourcesOf(text);
  const hash = createHash("sha256").update(JSON.stringify(text));
  if (sources.length === 0) return { text, digest: hash.digest("hex") };
  const ignored = await firstText(`${file}.dockerignore`, join(root, ".dockerignore"));
  const archive = await pack(root, select(sources, ignored), signal);
  return { text, context: archive, digest: hash.update(archive).digest("hex") };
}

export function readDockerfile(
  source: DockerfileSource,
  signal?: AbortSignal,
): Promise<Dockerfile> {
  return read(source, signal).catch((error: NodeJS.ErrnoException) => {
    throw error.syscall
      ? invalid(`Cannot read the Dockerfile or its context. ${error.message}`)
      : error;
  });
}
