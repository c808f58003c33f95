import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { Readable } from "node:stream";
import { refused } from "beachside/adapter";
import { packTar } from "modern-tar";
import { describe, expect, test, vi } from "vitest";
import { unpackTree } from "../../src/api/files/local-tree.js";
import { call } from "../support/transport.js";
import { AWKWARD_NAMES, collect, guestOn, IMAGES, MiB, pattern } from "./support.js";

const fresh = { overwrite: false, parents: false };
const replace = { overwrite: true, parents: false };
const bytes = Buffer.from("new");
const failsWith = (promise: Promise<unknown>, reason: string) =>
  expect(promise).rejects.toMatchObject({ reason, effect: "none" });

describe.each(IMAGES)("under $shell", (image) => {
  test("a small read or overwrite is one request, under any name", async () => {
    const { files, transport, at } = guestOn(image);
    for (const name of AWKWARD_NAMES) {
      await files.write(name, pattern(700), replace, call);
      expect(readFileSync(at(name))).toEqual(pattern(700));
      expect(await files.read(name, 700, call)).toEqual(pattern(700));
    }
    expect(transport.requests).toHaveLength(2 * AWKWARD_NAMES.length);
  });

  test("each kind of failure has its own reason", async () => {
    const { files, run, at } = guestOn(image);
    await run("echo old >file; mkdir dir; ln -s loop loop; ln -s none dangling; mkfifo fifo");
    const reasons = {
      "none/x": "ENOENT",
      dir: "EISDIR",
      "file/x": "ENOTDIR",
      loop: "ELOOP",
      fifo: "ENOTSUP",
      ["n".repeat(300)]: "ENAMETOOLONG",
    };
    for (const [path, reason] of Object.entries(reasons)) {
      await failsWith(files.read(path, 10, call), reason);
      await failsWith(collect(files.readStream(path, call)), reason);
      await failsWith(files.write(path, bytes, replace, call), reason);
    }
    await failsWith(files.read("file", 3, call), "EFBIG");
    await failsWith(files.write("file", bytes, fresh, call), "EEXIST");
    await failsWith(files.write("dangling", bytes, fresh, call), "EEXIST");
    await failsWith(files.write("file/a/b", bytes, { ...fresh, parents: true }, call), "ENOTDIR");
    expect(readdirSync(at("")).sort()).toEqual([
      ".beachside",
      "dangling",
      "dir",
      "fifo",
      "file",
      "loop",
    ]);
  });

  test("an overwrite goes through a link and keeps the mode", async () => {
    const { files, at } = guestOn(image);
    writeFileSync(at("target\n"), "old");
    chmodSync(at("target\n"), 0o751);
    symlinkSync("target\n", at("link"));
    await files.write("link", bytes, replace, call);
    expect([readlinkSync(at("link")), readFileSync(at("target\n"), "utf8")]).toEqual([
      "target\n",
      "new",
    ]);
    expect(statSync(at("target\n")).mode & 0o777).toBe(0o751);
  });

  test("large files and streams cross in pieces, through replays and lost replies", async () => {
    const { files, transport, at } = guestOn({ ...image, limits: { transferBytes: MiB + 5000 } });
    const big = pattern(3 * MiB + 7);
    transport.inject("concurrent-replay");
    await files.write("whole", big, fresh, call);
    expect(big.equals(await files.read("whole", 4 * MiB, call))).toBe(true);
    transport.inject(
      "lost-reply",
      "replay",
      "concurrent-replay",
      "lost-request",
      undefined,
      "lost-reply",
    );
    expect(await files.writeStream("streamed", Readable.from([big]), fresh, call)).toBe(big.length);
    expect(big.equals(readFileSync(at("streamed")))).toBe(true);
    transport.inject("cut-reply", undefined, "lost-reply");
    expect(big.equals(Buffer.concat(await collect(files.readStream("streamed", call))))).toBe(true);
    expect(
      transport.requests.filter(({ kind, text }) => kind !== "run" && existsSync(text)),
    ).toEqual([]);
  });

  test("only one of many racing writers creates a file", async () => {
    const { files, at } = guestOn(image);
    const writes = await Promise.allSettled(
      [0, 1, 2, 3, 4].map((n) => files.write("lock", Buffer.from([n]), fresh, call)),
    );
    const winners = writes.flatMap(({ status }, n) => (status === "fulfilled" ? [n] : []));
    expect(winners).toEqual([...readFileSync(at("lock"))]);
  });
});

test.each(["replay", "concurrent-replay", "lost-reply", "cut-reply"] as const)(
  "a change takes effect once and reports success despite a %s",
  async (fault) => {
    const { files, transport, at } = guestOn({ shell: "zsh", feed: "stdin" });
    for (const change of [
      () => files.makeDirectory("d", false, call),
      () => files.write("d/a", bytes, fresh, call),
      () => files.copy("d/a", "d/b", false, call),
      () => files.move("d/a", "d/c", false, call),
    ]) {
      transport.inject(fault);
      await change();
    }
    expect(readdirSync(at("d"))).toEqual(["b", "c"]);
    transport.inject(fault);
    await failsWith(files.remove("d", false, call), "ENOTEMPTY");
  },
);

test("a change that never arrived is reported as such, and cannot arrive later", async () => {
  const { files, transport, at } = guestOn();
  transport.inject("lost-request");
  await expect(files.write("a", bytes, fresh, call)).rejects.toMatchObject({
    code: "UNAVAILABLE",
    effect: "none",
  });
  await transport.execute(transport.requests[0]!.text);
  expect(existsSync(at("a"))).toBe(false);
});

test("without evidence, a lost reply stays unknown", async () => {
  const { files, transport } = guestOn();
  transport.inject("lost-reply");
  await expect(
    files.write("a", bytes, fresh, { ...call, reconcileSeconds: 0 }),
  ).rejects.toMatchObject({ effect: "unknown" });
  transport.inject("lost-reply");
  const run = transport.run.bind(transport);
  vi.spyOn(transport, "run")
    .mockImplementationOnce(run)
    .mockRejectedValue(refused("UNAVAILABLE", "Stopped."));
  await expect(files.write("b", bytes, fresh, call)).rejects.toMatchObject({ effect: "unknown" });
});

test("an upload that arrives short leaves the old contents", async () => {
  const { files, transport, at } = guestOn();
  writeFileSync(at("a"), "old");
  const upload = transport.upload.bind(transport);
  transport.upload = (path, all) => upload(path, all.subarray(1));
  await failsWith(files.write("a", pattern(MiB), replace, call), "EIO");
  expect(readFileSync(at("a"), "utf8")).toBe("old");
  expect(readdirSync(at("")).sort()).toEqual([".beachside", "a"]);
});

test("16 MiB is one upload in and one download out", async () => {
  const { files, transport } = guestOn({ limits: { transferBytes: 64 * MiB } });
  await files.write("a", pattern(16 * MiB), replace, call);
  expect(pattern(16 * MiB).equals(await files.read("a", 16 * MiB, call))).toBe(true);
  expect(transport.requests.map(({ kind }) => kind)).toEqual([
    "upload",
    "run",
    "run",
    "download",
    "run",
  ]);
});

test("where scripts are recorded, even small contents go by upload", async () => {
  const { files, transport, at } = guestOn({ recordsScripts: true });
  await files.write("a", bytes, fresh, call);
  expect(transport.requests.map(({ kind }) => kind)).toEqual(["upload", "run"]);
  expect(readFileSync(at("a"))).toEqual(bytes);
});

test("an image without Python says so for the calls that need it", async () => {
  const { files } = guestOn({ tools: "busybox" });
  for (const attempt of [
    () => files.stat(".", false, call),
    () => files.makeDirectory("a", false, call),
    () => collect(files.archive(".", call)),
    () => files.extract("a", Readable.from([]), false, call),
  ]) {
    await expect(attempt()).rejects.toMatchObject({
      code: "UNSUPPORTED",
      effect: "none",
      message: expect.stringContaining("Python 3.8"),
    });
  }
});

test("an object mount takes a plain overwrite in place, and refuses what needs a rename", async () => {
  const objectMounts: string[] = [];
  const { files, at } = guestOn({ objectMounts });
  objectMounts.push(at("volume"));
  mkdirSync(at("volume"));
  symlinkSync("volume", at("alias"));
  writeFileSync(at("volume/a"), "old");
  const { ino } = statSync(at("volume/a"));
  await files.write("alias/a", bytes, replace, call);
  expect([statSync(at("volume/a")).ino, readFileSync(at("volume/a"))]).toEqual([ino, bytes]);
  await files.write("volume-not", bytes, fresh, call);
  for (const attempt of [
    () => files.write("alias/new/b", bytes, { ...fresh, parents: true }, call),
    () => files.writeStream("volume/b", Readable.from([bytes]), replace, call),
    () => files.copy("volume-not", "volume/b", true, call),
    () => files.move("volume-not", "volume/b", true, call),
    () => files.extract("volume", Readable.from([]), true, call),
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code: "UNSUPPORTED", effect: "none" });
  }
  expect(readdirSync(at("volume"))).toEqual(["a"]);
});

test.each([
  ["a parent path", [{ name: "../outside/a", type: "file" }]],
  [
    "a link as a parent",
    [
      { name: "l", type: "symlink", linkname: "../outside" },
      { name: "l/a", type: "file" },
    ],
  ],
  ["a hard link to elsewhere", [{ name: "a", type: "link", linkname: "../outside/kept" }]],
] as const)(
  "an archive with %s is refused whole, by the guest and by the client",
  async (_, headers) => {
    const { files, at } = guestOn();
    mkdirSync(at("outside"));
    writeFileSync(at("outside/kept"), "");
    const archive = await packTar(headers.map((header) => ({ header: { ...header, size: 0 } })));
    const refusal = { code: "FORBIDDEN", effect: "none" };
    await expect(
      files.extract("target", Readable.from([archive]), true, call),
    ).rejects.toMatchObject(refusal);
    await expect(unpackTree(Readable.from([archive]), at("target"), true)).rejects.toMatchObject(
      refusal,
    );
    expect([existsSync(at("target")), readdirSync(at("outside"))]).toEqual([false, ["kept"]]);
  },
);
