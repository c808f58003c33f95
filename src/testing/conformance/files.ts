import {
  mkdir,
  mkdtemp,
  readdir,
  readFile,
  readlink,
  rm,
  stat,
  symlink,
  writeFile,
} from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "../vitest.js";
import { type Check, collect, pattern, refusal, sh } from "./check.js";

const MiB = 1024 * 1024;

export const files: readonly Check[] = [
  {
    title: "writes and reads exact bytes under any name",
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const name = `-it's "日本"\n $x&?#%41`;
      for (const length of [0, 2 * MiB, 200_000]) {
        await box.writeFile(`${dir}/${name}`, pattern(length), { overwrite: true });
        expect(pattern(length).equals(await box.readFile(`${dir}/${name}`))).toBe(true);
      }
      const counted = await box.exec({ ...sh('wc -c <"$NAME"'), cwd: dir, env: { NAME: name } });
      expect(Number(counted.stdoutText())).toBe(200_000);
    },
  },
  {
    title: "overwrites only when told to, and sets modes and parents",
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const path = `${dir}/bin/tool`;
      await refusal(box.writeTextFile(path, ""), "NOT_FOUND", "ENOENT");
      await box.writeTextFile(path, "#!/bin/sh\necho ran\n", { parents: true, mode: 0o755 });
      await refusal(box.writeTextFile(path, "other"), "CONFLICT", "EEXIST");
      expect((await box.exec([`./${path}`])).stdoutText()).toBe("ran\n");
    },
  },
  {
    title: "tells a missing file, a directory and an oversized file apart",
    async run(rig) {
      const { box, dir } = await rig.workplace();
      await box.writeTextFile(`${dir}/five`, "12345");
      await refusal(box.readFile(`${dir}/missing`), "NOT_FOUND", "ENOENT");
      await expect(box.readFile(dir)).rejects.toMatchObject({ effect: "none", reason: "EISDIR" });
      await refusal(box.readFile(`${dir}/five`, { maxBytes: 4 }), "OUTPUT_CAPACITY");
    },
  },
  {
    title: "refuses to read other encodings as text",
    async run(rig) {
      const { box, dir } = await rig.workplace();
      await box.writeFile(`${dir}/latin1`, Buffer.from("café", "latin1"));
      const error = {
        code: "INVALID_ARGUMENT",
        message: expect.stringMatching(/not UTF-8.*readFile/) as unknown,
      };
      await expect(box.readTextFile(`${dir}/latin1`)).rejects.toMatchObject(error);
      await expect(collect(box.readTextLines(`${dir}/latin1`))).rejects.toMatchObject(error);
    },
  },
  {
    title: "makes, lists, copies, moves and removes entries",
    needsPython: true,
    async run(rig) {
      const { box, dir } = await rig.workplace();
      await box.makeDirectory(`${dir}/a/b`, { recursive: true });
      await box.exec(sh("printf abc >one; ln -s one link", { cwd: dir }));
      await box.copyFile(`${dir}/one`, `${dir}/two`);
      await box.moveFile(`${dir}/two`, `${dir}/a/b/two`);
      await refusal(box.moveFile(`${dir}/one`, `${dir}/a/b/two`), "CONFLICT", "EEXIST");
      expect(await box.listFiles(dir)).toEqual([
        { name: "a", type: "directory" },
        { name: "link", type: "symlink" },
        { name: "one", type: "file" },
      ]);
      const walked = await collect(box.walkFiles(`${dir}/a`));
      expect(walked.map(({ relativePath }) => relativePath)).toEqual(["b", "b/two"]);
      const followed = await box.statFile(`${dir}/link`, { followSymlinks: true });
      expect(followed).toMatchObject({ type: "file", size: 3 });
      await box.removeFile(dir, { recursive: true });
      expect(await box.fileExists(dir)).toBe(false);
    },
  },
  {
    title: "streams a file of several mebibytes in and out",
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const bytes = pattern(5 * MiB + 1);
      const chunks = [bytes.subarray(0, 3), bytes.subarray(3)];
      expect(await box.writeFileStream(`${dir}/big`, chunks)).toBe(bytes.length);
      const read = Buffer.concat(await collect(box.readFileStream(`${dir}/big`)));
      expect(read.equals(bytes)).toBe(true);
    },
  },
  {
    title: "moves a tree there and back with its modes and the links that stay inside it",
    needsPython: true,
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const here = await mkdtemp(join(tmpdir(), "beachside-suite-"));
      try {
        await mkdir(join(here, "out/sub"), { recursive: true });
        await writeFile(join(here, "out/sub/run"), pattern(1000), { mode: 0o700 });
        await symlink("sub/run", join(here, "out/link"));
        await box.uploadDirectory(join(here, "out"), `${dir}/tree`);
        const links =
          "ln -s /etc/hostname log; ln -s log chain; ln -s .. sub/top; ln -s sub/top/.. up";
        await box.exec(sh(links, { cwd: `${dir}/tree` }));
        const { skippedLinks } = await box.downloadDirectory(`${dir}/tree`, join(here, "back"));
        expect(skippedLinks).toEqual(["chain", "log", "up"]);
        expect((await readdir(join(here, "back"))).sort()).toEqual(["link", "sub"]);
        expect(await readlink(join(here, "back/link"))).toBe("sub/run");
        expect(await readFile(join(here, "back/link"))).toEqual(pattern(1000));
        expect((await stat(join(here, "back/sub/run"))).mode & 0o777).toBe(0o700);
      } finally {
        await rm(here, { recursive: true });
      }
    },
  },
];
