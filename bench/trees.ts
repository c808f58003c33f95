// A Beachside client's process, which moves a tree of small files on the local adapter. Each job
// checks its result, and gives its time in milliseconds.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Beachside } from "beachside";
import { local } from "beachside/local";
import { serve } from "./remote.js";
import { timed } from "./timed.js";

const DIRECTORIES = 200;
const FILES_EACH = 100;

const root = mkdtempSync(join(tmpdir(), "beachside-bench-"));
const [source, copy] = [join(root, "source"), join(root, "copy")];

function checkCopy(): void {
  execFileSync("diff", ["-rq", source, copy]);
  rmSync(copy, { recursive: true });
}

const functions = {
  plant(): void {
    for (let directory = 0; directory < DIRECTORIES; directory += 1) {
      const path = join(source, String(directory));
      mkdirSync(path, { recursive: true });
      for (let file = 0; file < FILES_EACH; file += 1)
        writeFileSync(join(path, `${file}.txt`), `${directory} ${file}\n`.repeat(50));
    }
  },

  async round(): Promise<Record<"tar" | "up" | "down", number>> {
    mkdirSync(copy);
    const pipe = 'tar -C "$0" -c . | tar -C "$1" -x';
    const tar = await timed(async () => execFileSync("sh", ["-c", pipe, source, copy]), checkCopy);
    await using client = await Beachside.connect(local({ root: join(root, "state") }));
    await using box = await client.sandboxes.create();
    // The download checks the upload too.
    const up = await timed(
      () => box.uploadDirectory(source, "tree"),
      () => {},
    );
    const down = await timed(() => box.downloadDirectory("tree", copy), checkCopy);
    return { tar, up, down };
  },
};

export type TreeFunctions = typeof functions;
serve(functions);
process.on("exit", () => rmSync(root, { recursive: true, force: true }));
