import { mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect } from "../vitest.js";
import { type Check, pattern, refusal, sh, until } from "./check.js";

/** Answers only once its input has ended, so that it hangs unless a half-close arrives. */
const MIRROR = `
import os, socket
server = socket.create_server(("127.0.0.1", 0))
with open("draft", "w") as file: file.write(str(server.getsockname()[1]))
os.rename("draft", "port")
peer = server.accept()[0]
peer.sendall(peer.makefile("rb").read()[::-1])`;

export const workspace: readonly Check[] = [
  {
    title: "reads a range of a file, and reports a stream's progress",
    async run(rig) {
      const { box, dir } = await rig.workplace();
      await box.writeTextFile(`${dir}/digits`, "0123456789");
      expect(await box.readTextFile(`${dir}/digits`, { offset: 3, length: 4 })).toBe("3456");
      const seen: unknown[] = [];
      const options = { offset: 8, length: 9, onProgress: (step: unknown) => seen.push(step) };
      expect(String(await buffer(box.readFileStream(`${dir}/digits`, options)))).toBe("89");
      expect(seen).toEqual([{ bytes: 2, totalBytes: 2 }]);
    },
  },
  {
    title: "edits one match in a file, and keeps every other byte",
    needsPython: true,
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const path = `${dir}/code`;
      await box.writeFile(path, Buffer.from("\xff a\r\nb\r\na\r\n", "latin1"), { mode: 0o750 });
      await box.editFile(path, { find: "a\nb", replace: "a\n$&\nb" });
      await refusal(box.editFile(path, { find: "a", replace: "c" }), "CONFLICT", "several-matches");
      await refusal(box.editFile(path, { find: "z", replace: "c" }), "CONFLICT", "no-match");
      await box.editFile(path, { find: "a", replace: "c", all: true });
      const edited = Buffer.from(await box.readFile(path)).toString("latin1");
      expect([edited, (await box.statFile(path)).mode]).toEqual([
        "\xff c\r\n$&\r\nb\r\nc\r\n",
        0o750,
      ]);
    },
  },
  {
    title: "leaves out of a tree what exclude and .gitignore name",
    needsPython: true,
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const here = await mkdtemp(join(tmpdir(), "beachside-suite-"));
      try {
        await mkdir(join(here, "out/node_modules"), { recursive: true });
        for (const name of [".gitignore", "a.log", "b.txt", "node_modules/c"])
          await writeFile(join(here, "out", name), "*.log\n");
        await box.uploadDirectory(join(here, "out"), dir, { exclude: ["node_modules/"] });
        expect((await box.listFiles(dir)).map(({ name }) => name)).toEqual([
          ".gitignore",
          "a.log",
          "b.txt",
        ]);
        await box.downloadDirectory(dir, join(here, "back"), { gitignore: true });
        expect((await readdir(join(here, "back"))).sort()).toEqual([".gitignore", "b.txt"]);
      } finally {
        await rm(here, { recursive: true });
      }
    },
  },
  {
    title: "watches a directory, and those that appear in it",
    needsPython: true,
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const seen: string[] = [];
      const watch = await box.watchFiles(dir, { exclude: ["*.tmp"] });
      await box.exec(sh("touch a.tmp; mkdir -p new/deep; touch new/deep/file", { cwd: dir }));
      for await (const { type, path } of watch) {
        if (seen.push(`${type} ${path}`) === 3) await box.removeFile(`${dir}/new/deep/file`);
        if (type === "removed") break;
      }
      const file = "new/deep/file";
      expect(seen).toEqual([
        "created new",
        "created new/deep",
        `created ${file}`,
        `removed ${file}`,
      ]);
    },
  },
  {
    title: "forwards a port, with exact bytes and a half-close",
    needs: ["forwards", "processes"],
    async run(rig) {
      const { box, dir } = await rig.workplace();
      // Where it is unsupported, that shows before a server has been started.
      await (await box.forwardPort(1)).close();
      const server = await box.processes.start({ command: ["python3", "-c", MIRROR], cwd: dir });
      const port = await box.exec(sh(`${until("port")}; cat port`, { cwd: dir }));
      await using forward = await box.forwardPort(Number(port.stdoutText()));
      const socket = connect({ host: "127.0.0.1", port: forward.port }).end(pattern(1_500_000));
      expect((await buffer(socket)).equals(pattern(1_500_000).reverse())).toBe(true);
      await server.wait();
    },
  },
  {
    title: "reports the CPU, memory and disk in use",
    needsPython: true,
    async run(rig) {
      const { cpu, memory, disk } = await (await rig.workplace()).box.metrics();
      expect(cpu.usedCores).toBeLessThanOrEqual(cpu.totalCores);
      expect(cpu.totalCores).toBeGreaterThan(0);
      for (const { usedBytes, totalBytes } of [memory, disk]) {
        expect(usedBytes).toBeGreaterThan(0);
        expect(usedBytes).toBeLessThanOrEqual(totalBytes);
      }
    },
  },
];
