// File calls. None may overwrite, so a second attempt would claim no effect beside the first one's work.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { SandboxHandle } from "beachside";
import type { Move, Turn } from "../turn.js";
import { onWorker } from "./sandboxes.js";

interface Paths {
  /** Holds `text`. */
  readonly source: string;
  /** Does not exist yet. */
  readonly target: string;
  readonly text: string;
}

function pathsOf({ world, name }: Turn): Paths {
  const [source, target] = [join(world.outbox, `${name}.source`), join(world.outbox, name)];
  writeFileSync(source, name);
  return { source, target, text: name };
}

/** Throws if the file is there and is not whole. */
function isWritten({ target, text }: Paths) {
  if (!existsSync(target)) return false;
  if (readFileSync(target, "utf8") === text) return true;
  throw new Error(`${target} does not hold "${text}".`);
}

type FileCall<Result> = (box: SandboxHandle, paths: Paths, options: object) => Promise<Result>;

export const change = (
  weight: number,
  make: FileCall<unknown>,
  count: (paths: Paths) => boolean | number = isWritten,
): Move => ({
  weight,
  sends: ["exec", "upload"],
  take: onWorker((turn, box) => {
    const paths = pathsOf(turn);
    const mark = turn.mark(turn.name, { count: () => Number(count(paths)) });
    return turn.call(turn.step.call, box.id, (options) => make(box, paths, options), { mark });
  }),
});

const read = (weight: number, isRight: FileCall<boolean>): Move => ({
  weight,
  sends: ["exec", "download"],
  take: onWorker(async (turn, box) => {
    const paths = pathsOf(turn);
    const answer = await turn.call(turn.step.call, box.id, (options) =>
      isRight(box, paths, options),
    );
    turn.expect(answer !== false, "its answer is wrong");
  }),
});

async function* halves(text: string) {
  yield* [text.slice(0, 3), text.slice(3)].map((half) => Buffer.from(half));
}

export const FILE_MOVES: Record<string, Move> = {
  "write file": change(30, (box, { target, text }, options) =>
    box.writeTextFile(target, text, options),
  ),
  "write file stream": change(4, (box, { target, text }, options) =>
    box.writeFileStream(target, halves(text), options),
  ),
  "copy file": change(16, (box, { source, target }, options) =>
    box.copyFile(source, target, options),
  ),
  "move file": change(16, (box, { source, target }, options) =>
    box.moveFile(source, target, options),
  ),
  "make directory": change(
    16,
    (box, { target }, options) => box.makeDirectory(target, options),
    ({ target }) => existsSync(target),
  ),
  "remove file": change(
    16,
    (box, { source }, options) => box.removeFile(source, options),
    ({ source }) => !existsSync(source),
  ),
  "edit file": change(
    16,
    (box, { source }, options) => box.editFile(source, { find: "step", replace: "step+" }, options),
    ({ source }) => readFileSync(source, "utf8").split("+").length - 1,
  ),
  "upload directory": change(
    2,
    (box, { source, target, text }, options) => {
      mkdirSync(`${source}.d`);
      writeFileSync(join(`${source}.d`, "file"), text);
      writeFileSync(join(`${source}.d`, ".gitignore"), "file\n");
      return box.uploadDirectory(`${source}.d`, target, { ...options, gitignore: true });
    },
    ({ target }) => Number(existsSync(target)) + Number(existsSync(join(target, "file"))),
  ),
  "watch files": read(2, async (box, { target, text }, options) => {
    mkdirSync(target);
    const watch = await box.watchFiles(target, options);
    writeFileSync(join(target, "file"), text);
    for await (const _change of watch) return true;
    // An abort ends a watch without an error.
    return (options as { signal?: AbortSignal }).signal?.aborted === true;
  }),
  metrics: read(2, async (box, _paths, options) => Boolean(await box.metrics(options))),
  "read file": read(
    40,
    async (box, { source, text }, options) => (await box.readTextFile(source, options)) === text,
  ),
  "read file stream": read(4, async (box, { source, text }, options) => {
    let moved = 0;
    const onProgress = ({ bytes }: { bytes: number }) => (moved = bytes);
    const chunks = await buffer(box.readFileStream(source, { ...options, onProgress }));
    return String(chunks) === text && moved === text.length;
  }),
  "read a range": read(8, async (box, { source, text }, options) => {
    const bytes = await box.readFile(source, { ...options, offset: 2, length: 4 });
    return Buffer.from(bytes).toString() === text.slice(2, 6);
  }),
  "download directory": read(2, async (box, { source, target, text }, options) => {
    mkdirSync(`${source}.d`);
    for (const name of ["file", "left.out"]) writeFileSync(join(`${source}.d`, name), text);
    await box.downloadDirectory(`${source}.d`, target, { ...options, exclude: ["*.out"] });
    const isAlone = readdirSync(target).join() === "file";
    return isAlone && readFileSync(join(target, "file"), "utf8") === text;
  }),
  "stat file": read(
    16,
    async (box, { source, text }, options) =>
      (await box.statFile(source, options)).size === text.length,
  ),
};
