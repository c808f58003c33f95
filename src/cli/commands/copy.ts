// `cp`, with the rules of `cp -R`.
import { randomUUID } from "node:crypto";
import { createWriteStream, type Stats } from "node:fs";
import * as fs from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import type { SandboxHandle } from "../../index.js";
import { hasCode, invalid } from "../failure.js";
import { connected } from "../options.js";
import { progress } from "../progress.js";
import { openSandbox, withSession } from "../session.js";

const PERMISSIONS = 0o777;

const HELP = `
Write a sandbox's side as <id>:<path>, relative to its home. Directories are copied whole, and
files are replaced.

Examples:
  beachside cp ./app "$id":          makes ~/app
  beachside cp ./app/. "$id":work    puts what app holds in ~/work
  beachside cp "$id":out.log .`;

/** `./a:b` and `C:\a` are local paths. */
function parsePlace(text: string): { id: string | undefined; path: string } {
  const [, id, path = ""] = /^([^:/\\]{2,}):(.*)$/s.exec(text) ?? [];
  if (id === undefined) return { id, path: text };
  return { id, path: path.replace(/^~(\/+|$)/, "") || "." };
}

/** The name a source takes inside a directory. `dir/..` has none, like `dir/.`. */
const entryName = (name: string): string => (name === ".." ? "." : name);

function localStat(path: string, stat = fs.stat): Promise<Stats | undefined> {
  return stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return undefined;
    throw error;
  });
}

async function upload(
  box: SandboxHandle,
  from: string,
  to: string,
  signal: AbortSignal,
): Promise<void> {
  const source = await localStat(from);
  if (!source) throw invalid(`There is no local file or directory "${from}".`, "NOT_FOUND");
  const existing = await box
    .statFile(to, { followSymlinks: true, signal })
    .catch((error: unknown) => {
      if (!hasCode(error, "NOT_FOUND")) throw error;
    });
  const goesInside = existing?.type === "directory" || to.endsWith("/");
  const target = goesInside ? posix.join(to, entryName(basename(from))) : to;
  if (source.isDirectory()) return box.uploadDirectory(from, target, { overwrite: true, signal });
  const file = await fs.open(from);
  try {
    const mode = source.isFile() ? source.mode & PERMISSIONS : undefined;
    await box.writeFileStream(target, file.createReadStream({ autoClose: false }), {
      overwrite: true,
      parents: true,
      mode,
      signal,
    });
  } finally {
    await file.close();
  }
}

/** The old contents stay until the new ones are whole. */
async function replaceFile(
  path: string,
  bytes: AsyncIterable<Uint8Array>,
  mode: number,
): Promise<void> {
  const existing = await localStat(path, fs.lstat);
  // A link or a device, such as /dev/stdout, is written through and never replaced.
  if (existing && !existing.isFile()) return pipeline(bytes, createWriteStream(path));
  const partial = join(dirname(path), `.beachside-${randomUUID()}`);
  await fs.mkdir(dirname(path), { recursive: true });
  try {
    await fs.writeFile(partial, bytes, { mode, flag: "wx" });
    await fs.rename(partial, path);
  } finally {
    await fs.rm(partial, { force: true });
  }
}

async function download(
  box: SandboxHandle,
  from: string,
  to: string,
  signal: AbortSignal,
): Promise<void> {
  const source = await box.statFile(from, { followSymlinks: true, signal });
  const goesInside = (await localStat(to))?.isDirectory() || to.endsWith("/");
  const target = goesInside ? join(to, entryName(posix.basename(from))) : to;
  if (source.type !== "directory")
    return replaceFile(target, box.readFileStream(from, { signal }), source.mode & PERMISSIONS);
  const { skippedLinks } = await box.downloadDirectory(from, target, { overwrite: true, signal });
  for (const link of skippedLinks)
    console.error(`Left out ${JSON.stringify(link)}, a link that leads outside ${target}.`);
}

export function addCopy(program: Command): void {
  connected(program, "cp <from> <to>", "copy a file or directory into or out of a sandbox")
    .addHelpText("after", HELP)
    .action((source: string, destination: string, _flags, command: Command) => {
      const [from, to] = [parsePlace(source), parsePlace(destination)];
      const id = from.id ?? to.id;
      if (id === undefined || (from.id && to.id))
        return command.error(
          "exactly one side must be in a sandbox, written <id>:<path>. Write a local name with a colon as ./name.",
        );
      const copy = from.id ? download : upload;
      return withSession(command, async (session) => {
        const box = await openSandbox(session, id);
        await progress(`Copying ${source}`, copy(box, from.path, to.path, session.signal));
      });
    });
}
