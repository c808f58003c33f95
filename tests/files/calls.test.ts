import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
  writeFileSync,
  existsSync,
  linkSync,
} from "node:fs";
import { Beachside, type BeachsideClient, type SandboxHandle } from "beachside";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { localSetup, tempRoot } from "../support/local.js";
import { AWKWARD_NAMES, collect, eventually, MiB, pattern, refusal, shellOf } from "./support.js";

let client: BeachsideClient;
let box: SandboxHandle;

beforeAll(async () => {
  client = await Beachside.connect(localSetup());
  box = await client.sandboxes.create();
});
afterAll(() => client.close());

const sh = shellOf(() => box);

test.each(AWKWARD_NAMES)("every call takes the name %j", async (name) => {
  const [file, copy, moved] = [`${name}/${name}`, `${name}/${name}2`, `${name}/${name}3`];
  await box.makeDirectory(name);
  await box.writeTextFile(file, "é\r\n");
  await box.copyFile(file, copy);
  await box.moveFile(copy, moved);
  await box.writeFileStream(copy, box.readFileStream(moved));
  expect(await box.readTextFile(copy)).toBe("é\r\n");
  expect(await box.statFile(moved)).toMatchObject({ type: "file", size: 4, mode: 0o644 });
  expect((await box.listFiles(name)).map((entry) => entry.name)).toEqual([
    name,
    `${name}2`,
    `${name}3`,
  ]);
  const walked = await collect(box.walkFiles(name, { exclude: [`${name}2`] }));
  expect(walked.map(({ path }) => path)).toEqual([file, moved]);
  const here = `${tempRoot()}/${name}`;
  await box.downloadDirectory(name, here);
  await box.removeFile(name, { recursive: true });
  expect(await box.fileExists(name)).toBe(false);
  await box.uploadDirectory(here, name);
  expect(await collect(box.readTextLines(moved))).toEqual(["é"]);
});

describe("whole files", () => {
  test("are written and read at any size unless a limit is named", async () => {
    await refusal(box.writeTextFile("big", "éé", { maxBytes: 3 }), "INVALID_ARGUMENT");
    await box.writeFile("big", pattern(17 * MiB));
    expect(pattern(17 * MiB).equals(await box.readFile("big"))).toBe(true);
    await refusal(box.readFile("big", { maxBytes: 17 * MiB - 1 }), "OUTPUT_CAPACITY", "EFBIG");
  });

  test("hold the bytes given at the call, whatever the caller does to them next", async () => {
    const bytes = Buffer.from("first");
    const written = box.writeFile("reused", bytes);
    bytes.fill(0);
    await written;
    expect(await box.readTextFile("reused")).toBe("first");
  });

  test("get the mode and the parents asked for", async () => {
    await box.writeTextFile("p/q/secret", "", { parents: true, mode: 0o600 });
    await box.writeFileStream("p/r/tool", [], { parents: true, mode: 0o755 });
    await box.writeTextFile("p/q/secret", "more", { overwrite: true });
    expect(await sh("stat -c %a p/q/secret p/r/tool p/q")).toBe("600\n755\n755\n");
  });

  test("are read even when they report no size", async () => {
    expect(await box.readTextFile("/proc/version")).toMatch(/^Linux/);
  });
});

test("a denied permission is its own error in every call, and changes nothing", async () => {
  await sh(
    "mkdir shut fixed; echo old | tee hidden frozen shut/a fixed/a; chmod 0 hidden shut; chmod 444 frozen; chmod 555 fixed",
  );
  for (const attempt of [
    () => box.readFile("hidden"),
    () => collect(box.readFileStream("hidden")),
    () => box.fileExists("shut/a"),
    () => box.listFiles("shut"),
    () => box.writeTextFile("frozen", "new", { overwrite: true }),
    () => box.writeTextFile("fixed/b", "new"),
    () => box.writeFileStream("fixed/b", [pattern(9)]),
    () => box.makeDirectory("fixed/b"),
    () => box.removeFile("fixed/a"),
    () => box.copyFile("hidden", "leak"),
    () => box.moveFile("fixed/a", "leak"),
    () => box.downloadDirectory("shut", `${tempRoot()}/shut`),
    () => box.exec({ command: ["true"], cwd: "shut" }),
  ]) {
    await refusal(attempt(), "FORBIDDEN", "EACCES");
  }
  await refusal(box.writeTextFile("/usr/new", ""), "FORBIDDEN");
  expect(await sh("cat frozen; ls -A fixed; chmod 755 shut fixed")).toBe("old\na\n");
});

test("a link is described, moved and removed itself, and read and copied through", async () => {
  await sh(
    "mkdir -p l/dir; cd l; echo hi >dir/a; touch -d @1000000000 dir/a; ln -s dir/a file; ln -s dir folder; ln -s none dangling",
  );
  expect(await box.statFile("l/file")).toMatchObject({ type: "symlink" });
  expect(await box.statFile("l/file", { followSymlinks: true })).toEqual({
    type: "file",
    size: 3,
    mode: 0o644,
    modifiedAt: "2001-09-09T01:46:40.000Z",
  });
  expect([await box.fileExists("l/dangling"), await box.fileExists("l/file/x")]).toEqual([
    true,
    false,
  ]);
  await refusal(box.statFile("l/dangling", { followSymlinks: true }), "NOT_FOUND", "ENOENT");
  await refusal(box.copyFile("l/file", "l/dangling"), "CONFLICT", "EEXIST");
  await refusal(box.moveFile("l/file", "l/dangling"), "CONFLICT", "EEXIST");
  await box.copyFile("l/file", "l/copy");
  await box.moveFile("l/file", "l/dangling", { overwrite: true });
  await box.removeFile("l/folder/", { recursive: true });
  expect(await box.readDirectory("l")).toEqual({
    entries: [
      { name: "copy", type: "file" },
      { name: "dangling", type: "symlink" },
      { name: "dir", type: "directory" },
    ],
    completeness: "complete",
    observedAt: expect.stringMatching(/^\d{4}-.*Z$/),
  });
  expect(await box.readTextFile("l/dangling")).toBe("hi\n");
});

test("making, removing, copying and moving do only what was asked", async () => {
  await refusal(box.makeDirectory("m/n"), "NOT_FOUND", "ENOENT");
  await box.makeDirectory("m/n", { recursive: true });
  await box.makeDirectory("m/n", { recursive: true });
  await refusal(box.makeDirectory("m/n"), "CONFLICT", "EEXIST");
  await refusal(box.removeFile("m"), "CONFLICT", "ENOTEMPTY");
  await box.removeFile("m/missing");
  await sh("echo a >m/a; echo b >m/b");
  for (const path of [".", "m/..", "/"])
    await refusal(box.removeFile(path), "INVALID_ARGUMENT", "EINVAL");
  await refusal(box.copyFile("m/n", "m/c"), "INVALID_ARGUMENT", "EISDIR");
  await refusal(box.copyFile("m/a", "m/n", { overwrite: true }), "INVALID_ARGUMENT", "EISDIR");
  await refusal(box.moveFile("m/none", "m/c"), "NOT_FOUND", "ENOENT");
  await refusal(box.moveFile("m/a", "/tmp/a"), "UNSUPPORTED", "EXDEV");
  await refusal(box.listFiles("m/a"), "INVALID_ARGUMENT", "ENOTDIR");
  await box.copyFile("m/a", "m/a", { overwrite: true });
  await box.copyFile("m/a", "m/b", { overwrite: true });
  await box.moveFile("m/n", "m/o");
  await box.removeFile("m/o");
  expect(await sh("ls -A m; cat m/a m/b")).toBe("a\nb\na\na\n");
});

test("a failed recursive makeDirectory says what it left", async () => {
  const making = box.makeDirectory(`half/way/${"n".repeat(300)}`, { recursive: true });
  await expect(making).rejects.toMatchObject({ reason: "ENAMETOOLONG", effect: "partial" });
  expect(await box.fileExists("half/way")).toBe(true);
  const again = box.makeDirectory(`half/way/${"n".repeat(300)}`, { recursive: true });
  await refusal(again, "INVALID_ARGUMENT", "ENAMETOOLONG");
});

test("a tree is removed however deep it is, read-only directories and all", async () => {
  const deep = "import os\nfor _ in range(1500): os.mkdir('level'); os.chdir('level')";
  await sh(
    `mkdir -p deep/shut/in; touch deep/shut/in/a; chmod 555 deep/shut/in; chmod 0 deep/shut`,
  );
  await sh(`cd deep; python3 -c "${deep}"`);
  await box.removeFile("deep", { recursive: true });
  expect(await box.fileExists("deep")).toBe(false);
  await expect(box.removeFile("/usr/share", { recursive: true })).rejects.toMatchObject({
    code: "FORBIDDEN",
    effect: "none",
    message: expect.stringContaining('"/usr/share'),
  });
});

test("the home is listed without the first release's records, and nothing else is", async () => {
  await sh("touch .dotfile; mkdir -p .beachside other/.beachside");
  const names = async (path: string) => (await box.listFiles(path)).map(({ name }) => name);
  for (const home of [".", "other/.."]) {
    const found = await names(home);
    expect([found.includes(".dotfile"), found.includes(".beachside")]).toEqual([true, false]);
  }
  expect(await names("other")).toEqual([".beachside"]);
});

test("a name that is not UTF-8 works wherever it is listed, and crosses byte for byte", async () => {
  await sh(
    "mkdir -p odd/é; echo x >odd/é/$(printf 'caf\\351'); ln -s é/$(printf 'caf\\351') odd/l",
  );
  const [, , entry] = await collect(box.walkFiles("odd"));
  expect(await box.readTextFile(entry!.path)).toBe("x\n");
  const here = tempRoot();
  await box.downloadDirectory("odd", here);
  expect(readdirSync(`${here}/é`, "latin1")).toEqual(["café"]);
  expect(readFileSync(`${here}/l`, "utf8")).toBe("x\n");
  await box.uploadDirectory(here, "odd-again");
  expect(await sh("diff -r odd odd-again && ls -b odd-again/é")).toBe("caf\\351\n");
});

test("a range of a file is read alone, and ends where the file does", async () => {
  await box.writeFile("ranged", pattern(3 * MiB));
  for (const [offset, length] of [
    [5, 7],
    [0, 0],
    [MiB - 1, MiB + 2],
    [3 * MiB - 2, 9],
    [4 * MiB, 9],
  ]) {
    const expected = pattern(3 * MiB).subarray(offset, offset! + length!);
    const range = { offset, length };
    expect(
      expected.equals(await box.readFile("ranged", { ...range, maxBytes: expected.length })),
    ).toBe(true);
    expect(expected.equals(Buffer.concat(await collect(box.readFileStream("ranged", range))))).toBe(
      true,
    );
  }
  await refusal(box.readFile("ranged", { offset: -1 }), "INVALID_ARGUMENT");
});

test("a walk is depth first and bounded, follows no link, and leaves out exact subtrees", async () => {
  await sh("mkdir -p w/a/skip w/skip/x w/skipper; touch w/a/skip/f w/a.txt; ln -s a w/link");
  const walk = async (options = {}) =>
    (await collect(box.walkFiles("w/", options))).map(({ depth, path }) => `${depth} ${path}`);
  const kept = ["1 w/a", "2 w/a/skip", "3 w/a/skip/f", "1 w/a.txt", "1 w/link", "1 w/skipper"];
  expect(await walk({ exclude: ["./skip/"], maxEntries: 6 })).toEqual(kept);
  expect(await walk({ exclude: ["skip", ...Array(999).fill("x".repeat(200))] })).toEqual(kept);
  expect(await walk({ maxDepth: 1 })).toHaveLength(5);
  await refusal(walk({ maxEntries: 7 }), "OUTPUT_CAPACITY");
  await refusal(collect(box.walkFiles("nowhere")), "NOT_FOUND", "ENOENT");
});

test("lines lose their endings, survive a split between pieces, and are bounded", async () => {
  const long = "x".repeat(MiB - 9);
  await box.writeTextFile("lines", `\uFEFFa\r\n\n${long}\né日\r\nlast\r`, { maxBytes: 2 * MiB });
  expect(await collect(box.readTextLines("lines"))).toEqual(["a", "", long, "é日", "last\r"]);
  await expect(collect(box.readTextLines("lines", { maxLineBytes: 100 }))).rejects.toMatchObject({
    code: "OUTPUT_CAPACITY",
    message: expect.stringContaining("Line 3"),
  });
});

describe("streams", () => {
  /** The nameless files that still take up space, and any temporary names. */
  const leftovers = () =>
    sh(`for open in $(find /proc/[0-9]*/fd -lname "$PWD/*(deleted)" 2>/dev/null); do
      [ -s $open ] && readlink $open; done; ls -A | grep ^.beachside-; true`);

  test("stay on the file that they began with, and fetch no more until it is wanted", async () => {
    await sh("head -c 2000000 /dev/zero >lazy");
    const stream = box.readFileStream("lazy");
    await stream.next();
    await sh(
      "printf changed | dd of=lazy bs=1 seek=1999993 conv=notrunc; echo other >x; mv x lazy",
    );
    expect(
      Buffer.concat(await collect(stream))
        .subarray(-7)
        .toString(),
    ).toBe("changed");
  });

  test("are written as they come, from a reused buffer, and appear only when whole", async () => {
    async function* source() {
      const chunk = Buffer.alloc(MiB);
      for (let index = 0; index < 12; index += 1) yield chunk.fill(index);
      expect(await leftovers()).toContain("(deleted)");
      expect(await box.fileExists("flowing")).toBe(false);
    }
    expect(await box.writeFileStream("flowing", source())).toBe(12 * MiB);
    const read = Buffer.concat(await collect(box.readFileStream("flowing")));
    expect(Array.from({ length: 12 }, (_, index) => read[index * MiB])).toEqual([
      0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
    ]);
  });

  test("let go of a file that they did not finish, so that removing it frees its space", async () => {
    await sh("head -c 3000000 /dev/zero >unfinished");
    const stream = box.readFileStream("unfinished");
    await stream.next();
    await refusal(box.readFile("unfinished", { maxBytes: MiB }), "OUTPUT_CAPACITY");
    await box.removeFile("unfinished");
    expect(await leftovers()).toContain("unfinished");
    await stream.return(undefined);
    // Sooner than the minute after which the sandbox would let go by itself.
    await vi.waitFor(async () => expect(await leftovers()).not.toContain("unfinished"), 50_000);
  });

  test("stop early when the write is bound to fail", async () => {
    await box.writeTextFile("taken", "old");
    function* endless() {
      for (;;) yield pattern(MiB);
    }
    await refusal(box.writeFileStream("taken", endless()), "CONFLICT", "EEXIST");
    await eventually(async () => expect(await leftovers()).toBe(""));
  });

  test("leave the old contents when the source fails, stalls or is aborted", async () => {
    await box.writeTextFile("kept", "old");
    const write = (then: () => unknown, options = {}) => {
      async function* source() {
        yield pattern(2 * MiB);
        await then();
      }
      return box.writeFileStream("kept", source(), { overwrite: true, ...options });
    };
    const never = () => new Promise(() => {});
    const cause = new Error("disk unplugged");
    await expect(write(() => Promise.reject(cause))).rejects.toMatchObject({
      effect: "none",
      cause,
    });
    await refusal(
      box.writeFileStream("kept", ["text" as never], { overwrite: true }),
      "INVALID_ARGUMENT",
    );
    const controller = new AbortController();
    await refusal(
      write(() => (controller.abort(), never()), { signal: controller.signal }),
      "WAIT_ABORTED",
    );
    for (const limit of ["inactivitySeconds", "timeoutSeconds"]) {
      await expect(write(never, { [limit]: 0.3 })).rejects.toMatchObject({
        code: "TIMEOUT",
        effect: "none",
        message: expect.stringContaining(limit),
      });
    }
    expect(await box.readTextFile("kept")).toBe("old");
    await eventually(async () => expect(await leftovers()).toBe(""));
  });

  test("end a read at its time limit or its signal", async () => {
    await box.writeTextFile("short", "abc");
    await refusal(collect(box.readFileStream("short", { timeoutSeconds: 1e-9 })), "TIMEOUT");
    await refusal(
      collect(box.readFileStream("short", { signal: AbortSignal.abort() })),
      "WAIT_ABORTED",
    );
  });
});

describe("directories", () => {
  test("cross both ways with their modes, links, empty directories and long names", async () => {
    const [from, back] = [tempRoot(), `${tempRoot()}/new/place`];
    const long = "é".repeat(120);
    mkdirSync(`${from}/bin/empty`, { recursive: true, mode: 0o750 });
    writeFileSync(`${from}/bin/${long}`, pattern(70_000), { mode: 0o700 });
    linkSync(`${from}/bin/${long}`, `${from}/twin`);
    symlinkSync("/usr/bin/python3", `${from}/python`);
    symlinkSync(`bin/${long}`, `${from}/near`);
    await box.uploadDirectory(from, "trees/one");
    expect(await sh("cd trees/one; stat -c %a bin twin; wc -c <near")).toBe("750\n700\n70000\n");
    await box.downloadDirectory("trees/one", back, { outsideLinks: "keep" });
    expect(readdirSync(back)).toEqual(["bin", "near", "python", "twin"]);
    expect([readlinkSync(`${back}/python`), readlinkSync(`${back}/near`)]).toEqual([
      "/usr/bin/python3",
      `bin/${long}`,
    ]);
    expect(pattern(70_000).equals(readFileSync(`${back}/twin`))).toBe(true);
    expect(["bin/empty", "twin"].map((path) => statSync(`${back}/${path}`).mode & 0o777)).toEqual([
      0o750, 0o700,
    ]);
  });

  test("merge into what is there, replace files only when told to, and never write through a link", async () => {
    const [here, outside] = [tempRoot(), tempRoot()];
    mkdirSync(`${here}/sub`);
    for (const name of ["first", "sub/a"]) writeFileSync(`${here}/${name}`, "new");
    await sh("mkdir -p trees/two trees/outside; cd trees/two; echo own >own; ln -s ../outside sub");
    await refusal(box.uploadDirectory(here, "trees/two"), "CONFLICT", "EEXIST");
    expect(await sh("ls trees/two")).toBe("own\nsub\n");
    await box.uploadDirectory(here, "trees/two", { overwrite: true });
    expect(await sh("ls trees/outside; cat trees/two/own trees/two/sub/a")).toBe("own\nnew");

    const target = tempRoot();
    symlinkSync(outside, `${target}/sub`);
    await refusal(box.downloadDirectory("trees/two", target), "CONFLICT", "EEXIST");
    expect(readdirSync(target)).toEqual(["sub"]);
    await box.downloadDirectory("trees/two", target, { overwrite: true });
    expect([readdirSync(outside), lstatSync(`${target}/sub`).isDirectory()]).toEqual([[], true]);
  });

  test("leave nothing at the target when aborted", async () => {
    const here = tempRoot();
    writeFileSync(`${here}/big`, pattern(3 * MiB));
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    const upload = box.uploadDirectory(here, "trees/aborted", options);
    await refusal(upload, "WAIT_ABORTED");
    expect(await box.fileExists("trees/aborted")).toBe(false);
  });

  test("can be sent again over read-only directories, either way", async () => {
    const [here, back] = [tempRoot(), tempRoot()];
    mkdirSync(`${here}/fixed/inner`, { recursive: true });
    for (const text of ["first", "second"]) {
      writeFileSync(`${here}/fixed/inner/a`, text);
      for (const path of ["fixed", "fixed/inner"]) chmodSync(`${here}/${path}`, 0o555);
      await box.uploadDirectory(here, "trees/fixed", { overwrite: true });
      await box.downloadDirectory("trees/fixed", back, { overwrite: true });
      expect(readFileSync(`${back}/fixed/inner/a`, "utf8")).toBe(text);
      expect(statSync(`${back}/fixed/inner`).mode & 0o777).toBe(0o555);
    }
  });

  test("refuse a lone ~, which no call expands", async () => {
    await refusal(box.uploadDirectory(tempRoot(), "~"), "INVALID_ARGUMENT");
    await refusal(box.downloadDirectory("trees", "~"), "INVALID_ARGUMENT");
    expect(await box.fileExists("./~")).toBe(false);
  });

  test("that are missing are reported, with nothing made on the other side", async () => {
    const here = tempRoot();
    await refusal(box.uploadDirectory(`${here}/none`, "trees/none"), "NOT_FOUND", "ENOENT");
    await refusal(box.downloadDirectory("trees/none", `${here}/a/b`), "NOT_FOUND", "ENOENT");
    expect(existsSync(`${here}/a`)).toBe(false);
  });
});
