import type { Experimental_SandboxSession as Session } from "ai";
import * as z from "zod";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { BeachsideError } from "../../contract/errors.js";
import { parse } from "../../contract/parse.js";
import { REPLACE, within } from "../files.js";
import { abortable, asAbortReason } from "./abort.js";

const encodingName = z
  .custom<BufferEncoding>(
    (name) => typeof name === "string" && Buffer.isEncoding(name),
    'expected one that Buffer knows, such as "utf-8", "utf-16le" or "latin1"',
  )
  .default("utf-8");
const lineNumber = z.int().min(1, "lines count from 1");
const textOptions = z.object({
  encoding: encodingName,
  startLine: lineNumber.default(1),
  endLine: lineNumber.optional(),
});

/** A path that leads through a file does not exist either. */
const ABSENT = ["ENOENT", "ENOTDIR"];

/** Goes by the errno, so that a sandbox that is gone is not taken for a missing file. */
async function orNull<T>(work: Promise<T>, reasons = ABSENT): Promise<T | null> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof BeachsideError && reasons.includes(error.reason ?? "")) return null;
    throw error;
  }
}

/** Counts lines as `grep -n` does. A range that stops short of the end has no final line ending. */
function lineRange(text: string, startLine: number, endLine = Infinity): string {
  if (startLine === 1 && endLine === Infinity) return text;
  const lines = text.split("\n");
  const range = lines.slice(startLine - 1, endLine).join("\n");
  return endLine < lines.length ? range.replace(/\r$/, "") : range;
}

async function openStream(
  box: SandboxHandle,
  path: string,
  signal: AbortSignal | undefined,
): Promise<ReadableStream<Uint8Array>> {
  const chunks = box.readFileStream(path, { signal });
  // Only the first read shows whether the file exists.
  let first: IteratorResult<Uint8Array> | undefined = await chunks.next();
  return new ReadableStream<Uint8Array>({
    async pull(controller) {
      try {
        const next = first ?? (await chunks.next());
        first = undefined;
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      } catch (error) {
        controller.error(asAbortReason(error, signal));
      }
    },
    async cancel() {
      await chunks.return(undefined);
    },
  });
}

export function fileMethods(
  box: SandboxHandle,
  cwd: string | undefined,
): Omit<Session, "description" | "run" | "spawn"> {
  const at = (path: string): string => within(cwd, path);
  const read = (path: string, signal: AbortSignal | undefined): Promise<Uint8Array | null> =>
    orNull(box.readFile(at(path), { signal }));
  const write = (path: string, bytes: Uint8Array, signal: AbortSignal | undefined): Promise<void> =>
    box.writeFile(at(path), bytes, { ...REPLACE, signal });
  return {
    readFile: abortable(({ path, abortSignal }) => orNull(openStream(box, at(path), abortSignal))),
    readBinaryFile: abortable(({ path, abortSignal }) => read(path, abortSignal)),
    readTextFile: abortable(async ({ path, abortSignal, ...options }) => {
      const { encoding, startLine, endLine } = parse(textOptions, options, "options");
      const bytes = await read(path, abortSignal);
      return bytes && lineRange(Buffer.from(bytes).toString(encoding), startLine, endLine);
    }),

    writeFile: abortable(async ({ path, content, abortSignal: signal }) => {
      await box.writeFileStream(at(path), content, { ...REPLACE, signal });
    }),
    writeBinaryFile: abortable(({ path, content, abortSignal }) =>
      write(path, content, abortSignal),
    ),
    writeTextFile: abortable(({ path, content, encoding, abortSignal }) => {
      const bytes = Buffer.from(content, parse(encodingName, encoding, "encoding"));
      return write(path, bytes, abortSignal);
    }),

    stat: abortable(async ({ path, abortSignal: signal }) => {
      const stat = await orNull(box.statFile(at(path), { followSymlinks: true, signal }));
      return stat && { type: stat.type === "symlink" ? "other" : stat.type, size: stat.size };
    }),
    listDirectory: abortable(({ path, abortSignal: signal }) =>
      orNull(box.listFiles(at(path), { signal }), ["ENOENT"]),
    ),
    deleteFile: abortable(async ({ path, abortSignal: signal }) => {
      const stat = await orNull(box.statFile(at(path), { signal }));
      if (stat?.type === "directory") {
        throw new BeachsideError(
          "INVALID_ARGUMENT",
          `${JSON.stringify(path)} is a directory. Remove it with a command, such as rm -r.`,
          { effect: "none", reason: "EISDIR" },
        );
      }
      if (stat) await box.removeFile(at(path), { signal });
      return stat !== null;
    }),
  };
}
