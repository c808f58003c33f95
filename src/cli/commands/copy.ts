// `cp`, with the rules of `cp -R`.
import { randomUUID } from "node:crypto";
import { createWriteStream, type Stats } from "node:fs";
import * as fs from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import type { SandboxHandle, TransferOptions, TransferProgress } from "../../index.js";
import { failureLine, hasCode, invalid } from "../failure.js";
import { type CommonFlags, connected } from "../options.js";
import { bar, progress } from "../progress.js";
import { openSandbox, withSession } from "../session.js";

interface Flags extends CommonFlags {
  readonly exclude?: readonly string[];
  readonly gitignore?: boolean;
  readonly outsideLinks?: boolean;
}

interface Copy extends Flags {
  readonly box: SandboxHandle;
  readonly from: string;
  readonly to: string;
  readonly transfer: TransferOptions;
}

const STANDARD_STREAM = "-";
const PERMISSIONS = 0o777;

const HELP = `
Write a sandbox's side as <id>:<path>, relative to its home. Directories are copied whole, and
files are replaced. A local side of - is stdin or stdout.

Examples:
  beachside cp ./app "$id":          makes ~/app
  beachside cp ./app/. "$id":work    puts what app holds in ~/work
  beachside cp --exclude node_modules ./app "$id":
  beachside cp "$id":out.log - | less`;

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

async function uploadInput({ box, to, transfer }: Copy): Promise<void> {
  if (to === "." || to.endsWith("/"))
    throw invalid("Standard input has no name. Give the file's, as in <id>:notes.txt.");
  await box.writeFileStream(to, process.stdin, { overwrite: true, parents: true, ...transfer });
}

async function upload({ box, from, to, transfer, exclude, gitignore }: Copy): Promise<void> {
  const source = await localStat(from);
  if (!source) throw invalid(`There is no local file or directory "${from}".`, "NOT_FOUND");
  const existing = await box
    .statFile(to, { followSymlinks: true, signal: transfer.signal })
    .catch((error: unknown) => {
      if (!hasCode(error, "NOT_FOUND")) throw error;
    });
  const goesInside = existing?.type === "directory" || to.endsWith("/");
  const target = goesInside ? posix.join(to, entryName(basename(from))) : to;
  const options = { overwrite: true, ...transfer };
  if (source.isDirectory())
    return box.uploadDirectory(from, target, { ...options, exclude, gitignore });
  const file = await fs.open(from);
  try {
    const mode = source.isFile() ? source.mode & PERMISSIONS : undefined;
    const totalBytes = source.isFile() ? source.size : undefined;
    await box.writeFileStream(target, file.createReadStream({ autoClose: false }), {
      ...options,
      parents: true,
      mode,
      onProgress: ({ bytes }) => transfer.onProgress?.({ bytes, totalBytes }),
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

async function downloadOutput({ box, from, transfer }: Copy): Promise<void> {
  await pipeline(box.readFileStream(from, transfer), process.stdout, { end: false }).catch(
    // The invocation has dealt with an error on stdout, and aborted the signal.
    (error: unknown) => (transfer.signal?.aborted ? undefined : Promise.reject(error)),
  );
}

async function download({ box, from, to, transfer, ...flags }: Copy): Promise<void> {
  const source = await box.statFile(from, { followSymlinks: true, signal: transfer.signal });
  const goesInside = (await localStat(to))?.isDirectory() || to.endsWith("/");
  const target = goesInside ? join(to, entryName(posix.basename(from))) : to;
  if (source.type !== "directory")
    return replaceFile(target, box.readFileStream(from, transfer), source.mode & PERMISSIONS);
  const { skippedLinks } = await box.downloadDirectory(from, target, {
    ...transfer,
    overwrite: true,
    exclude: flags.exclude,
    gitignore: flags.gitignore,
    outsideLinks: flags.outsideLinks ? "keep" : "skip",
  });
  for (const link of skippedLinks) {
    const why = `Left out "${link}", a link that leads outside ${target}. --outside-links keeps it.`;
    process.stderr.write(failureLine(why));
  }
}

export function addCopy(program: Command): void {
  connected(program, "cp <from> <to>", "copy a file or directory into or out of a sandbox")
    .option(
      "--exclude <pattern>",
      "leave out what a .gitignore pattern matches (repeatable)",
      (pattern, earlier: string[] | undefined) => [...(earlier ?? []), pattern],
    )
    .option("--gitignore", "leave out what the directory's .gitignore files do")
    .option("--outside-links", "also download links that lead outside the directory")
    .addHelpText("after", HELP)
    .action((source: string, destination: string, _flags, command: Command) => {
      const [from, to] = [parsePlace(source), parsePlace(destination)];
      const id = from.id ?? to.id;
      if (id === undefined || (from.id && to.id))
        return command.error(
          "exactly one side must be in a sandbox, written <id>:<path>. Write a local name with a colon as ./name.",
        );
      const [withPath, withStream] = from.id ? [download, downloadOutput] : [upload, uploadInput];
      const isStream = [source, destination].includes(STANDARD_STREAM);
      return withSession<Flags>(command, async (session) => {
        const box = await openSandbox(session, id);
        let moved: TransferProgress = { bytes: 0 };
        const transfer: TransferOptions = {
          signal: session.signal,
          onProgress: (now) => (moved = now),
        };
        const copy = { ...session.flags, box, from: from.path, to: to.path, transfer };
        if (isStream) await withStream(copy);
        else await progress(`Copying ${source}`, withPath(copy), () => bar(moved));
      });
    });
}
