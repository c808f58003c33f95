import { execSync } from "node:child_process";
import * as fs from "node:fs";
import type { BeachsideError } from "beachside";
import { refused } from "beachside/adapter";
import { describe, expect, test } from "vitest";
import { parseListings } from "../../src/guest/files/listings.js";
import { tempRoot } from "../support/local.js";
import { AWKWARD_NAMES, boxOnShell, collect, IMAGES, MiB, pattern, refusal } from "./support.js";

const replace = { overwrite: true };
const bytes = Buffer.from("new");
const failsWith = (promise: Promise<unknown>, reason: string) =>
  expect(promise).rejects.toMatchObject({ reason, effect: "none" });
const own = (directory: string) => fs.readdirSync(directory).filter((name) => name !== ".local");

const GUESTS = [
  { title: "the helper", python: true },
  ...IMAGES.map((image) => ({ ...image, title: `${image.shell} alone`, python: false })),
];
const [HELPER, SHELL] = [GUESTS[0]!, GUESTS[1]!];
const guest = (image: (typeof GUESTS)[number], more = {}, settings = {}) =>
  boxOnShell({ ...image, ...more }, settings);

describe.each(GUESTS)("with $title", (image) => {
  test("a small read, write, stat or listing is one request, under any name", async () => {
    const { box, transport, at } = await guest(image);
    await box.makeDirectory("d").catch(() => fs.mkdirSync(at("d")));
    transport.requests.length = 0;
    for (const name of AWKWARD_NAMES) {
      await box.writeFile(`d/${name}`, pattern(700));
      expect(fs.readFileSync(at(`d/${name}`))).toEqual(pattern(700));
      expect(pattern(700).equals(await box.readFile(`d/${name}`))).toBe(true);
    }
    expect(await box.statFile("d/-rf")).toMatchObject({ type: "file", size: 700, mode: 0o644 });
    const names = (await box.listFiles("d")).map(({ name }) => name);
    expect(names).toEqual(AWKWARD_NAMES.toSorted());
    expect(transport.requests).toHaveLength(2 * AWKWARD_NAMES.length + 2);
  });

  test("each kind of failure has its own reason", async () => {
    const { box, at } = await guest(image);
    const setUp = "echo old >file; mkdir dir; ln -s loop loop; ln -s none dangling; mkfifo fifo";
    execSync(setUp, { cwd: at("") });
    const reasons = {
      "none/x": "ENOENT",
      dir: "EISDIR",
      "file/x": "ENOTDIR",
      loop: "ELOOP",
      fifo: "ENOTSUP",
      ["n".repeat(300)]: "ENAMETOOLONG",
    };
    for (const [path, reason] of Object.entries(reasons)) {
      await failsWith(box.readFile(path), reason);
      await failsWith(box.writeFile(path, bytes, replace), reason);
    }
    await failsWith(box.readFile("file", { maxBytes: 3 }), "EFBIG");
    await failsWith(box.writeFile("file", bytes), "EEXIST");
    await failsWith(box.writeFile("dangling", bytes), "EEXIST");
    await failsWith(box.writeFile("file/a/b", bytes, { parents: true }), "ENOTDIR");
    await failsWith(box.listFiles("file"), "ENOTDIR");
    await failsWith(box.statFile("dangling", { followSymlinks: true }), "ENOENT");
    expect(await box.fileExists("file/x")).toBe(false);
    expect(own(at(""))).toEqual(["dangling", "dir", "fifo", "file", "loop"]);
    const long = box.writeFile(`a/b/${"n".repeat(300)}/c`, bytes, { parents: true });
    await expect(long).rejects.toMatchObject({ reason: "ENAMETOOLONG", effect: "partial" });
    expect(fs.existsSync(at("a/b"))).toBe(true);
  });

  test("an overwrite goes through a link and keeps the mode", async () => {
    const { box, at } = await guest(image);
    fs.writeFileSync(at("target\n"), "old", { mode: 0o751 });
    fs.symlinkSync("target\n", at("link"));
    await box.writeFile("link", bytes, replace);
    expect(fs.readlinkSync(at("link"))).toBe("target\n");
    expect(fs.readFileSync(at("target\n"))).toEqual(bytes);
    expect(fs.statSync(at("target\n")).mode & 0o777).toBe(0o751);
  });

  test("large files and streams cross in pieces, through replays and lost replies", async () => {
    const { box, transport, at } = await guest(image, { limits: { transferBytes: MiB + 5000 } });
    const big = pattern(2 * MiB + 7000);
    await box.writeFile("whole", big);
    expect(big.equals(fs.readFileSync(at("whole")))).toBe(true);
    transport.inject("lost-reply", "replay", "concurrent-replay", "lost-request", "lost-reply");
    expect(await box.writeFileStream("streamed", [big])).toBe(big.length);
    expect(big.equals(fs.readFileSync(at("streamed")))).toBe(true);
    transport.inject("cut-reply", undefined, "lost-reply");
    expect(big.equals(Buffer.concat(await collect(box.readFileStream("streamed"))))).toBe(true);
    const range = await box.readFile("whole", { offset: MiB + 3, length: 9 });
    expect(big.subarray(MiB + 3, MiB + 12).equals(range)).toBe(true);
  });

  test("only one of many racing writers creates a file", async () => {
    const { box, at } = await guest(image);
    const writes = await Promise.allSettled(
      [0, 1, 2, 3, 4].map((n) => box.writeFile("lock", Buffer.from([n]))),
    );
    const winners = writes.flatMap(({ status }, n) => (status === "fulfilled" ? [n] : []));
    expect(winners).toEqual([...fs.readFileSync(at("lock"))]);
  });
});

describe.each([HELPER, SHELL])("with $title", (image) => {
  test("a write takes effect once, and succeeds, whatever befalls its request", async () => {
    const { box, transport, at } = await guest(image);
    await box.fileExists(".");
    const faults = [
      "replay",
      "concurrent-replay",
      "lost-request",
      "lost-reply",
      "cut-reply",
    ] as const;
    for (const fault of faults) {
      transport.inject(fault);
      await box.writeFile(fault, bytes);
      transport.inject(fault);
      await refusal(box.writeFile(fault, bytes), "CONFLICT", "EEXIST");
    }
    expect(own(at(""))).toEqual(faults.toSorted());
  });

  test("another client settles a lost reply, and bars a request that never arrived", async () => {
    const { box, connect, transport, at } = await guest(image, {}, { reconcileSeconds: 0 });
    await box.fileExists(".");
    const other = await connect({ reconcileSeconds: 60 });
    const lose = async (fault: "lost-reply" | "lost-request") => {
      transport.inject(fault);
      const error = (await box.writeFile(fault, bytes).catch((thrown) => thrown)) as BeachsideError;
      expect(error).toMatchObject({ code: "OUTCOME_UNKNOWN", reference: { operation: "file" } });
      const script = transport.requests.at(-1)!.text;
      return {
        script,
        operation: await other.recover(JSON.parse(JSON.stringify(error.reference))),
      };
    };
    expect(await (await lose("lost-reply")).operation.wait()).toBeUndefined();
    const { script, operation } = await lose("lost-request");
    await expect(operation.wait()).rejects.toMatchObject({ effect: "none" });
    await transport.execute(script);
    expect(own(at(""))).toEqual(["lost-reply"]);
  });

  test("a large read whose pieces all fail has one budget", async () => {
    const { box, client, transport, at } = await guest(image, {}, { reconcileSeconds: 0 });
    fs.writeFileSync(at("large"), pattern(MiB));
    await box.fileExists(".");
    transport.requests.length = 0;
    transport.inject(undefined, ...Array(99).fill("lost-request"));
    await refusal(box.readFile("large"), "UNAVAILABLE");
    await client.close();
    // The first piece, five tries at the second, and one to let go of the file.
    expect(transport.requests).toHaveLength(1 + 5 + 1);
  });

  test("where scripts are recorded, even small contents go by upload", async () => {
    const { box, transport, at } = await guest(image, { recordsScripts: true });
    await box.fileExists(".");
    transport.requests.length = 0;
    await box.writeFile("a", bytes);
    expect(transport.requests.map(({ kind }) => kind)).toEqual(["upload", "run"]);
    expect(fs.readFileSync(at("a"))).toEqual(bytes);
  });

  test("an upload that is refused leaves the old contents and no piece", async () => {
    const { box, transport, at } = await guest(image);
    await box.writeTextFile("a", "old");
    const upload = transport.upload.bind(transport);
    const parcels: string[] = [];
    transport.upload = async (path, all) => {
      parcels.push(path);
      await upload(path, all.subarray(1));
      throw refused("FORBIDDEN", "No.");
    };
    await refusal(box.writeFile("a", pattern(MiB), replace), "FORBIDDEN");
    expect([fs.readFileSync(at("a"), "utf8"), own(at(""))]).toEqual(["old", ["a"]]);
    expect(parcels.map((path) => fs.existsSync(path))).toEqual([false]);
  });

  test("an object mount takes a plain overwrite in place, and refuses what needs a rename", async () => {
    const objectMounts: string[] = [];
    const { box, at } = await guest(image, { objectMounts });
    objectMounts.push(at("volume"));
    execSync("mkdir volume; ln -s volume alias; echo old >volume/a", { cwd: at("") });
    const { ino } = fs.statSync(at("volume/a"));
    await box.writeFile("alias/a", bytes, replace);
    expect([fs.statSync(at("volume/a")).ino, fs.readFileSync(at("volume/a"))]).toEqual([
      ino,
      bytes,
    ]);
    await box.writeFile("volume-not", bytes);
    for (const attempt of [
      () => box.writeFile("alias/new/b", bytes, { parents: true }),
      () => box.writeFileStream("volume/b", [bytes], replace),
      () => box.copyFile("volume-not", "volume/b", replace),
      () => box.moveFile("volume-not", "volume/b", replace),
      () => box.uploadDirectory(tempRoot(), "volume"),
    ])
      await refusal(attempt(), "UNSUPPORTED");
    expect(fs.readdirSync(at("volume"))).toEqual(["a"]);
  });
});

test("a large write is one upload, beside one request that waits for it", async () => {
  const { box, transport, at } = await boxOnShell();
  await box.fileExists(".");
  transport.requests.length = 0;
  const upload = transport.upload.bind(transport);
  let requestsAtUpload = 0;
  transport.upload = async (path, all) => {
    await expect.poll(() => transport.requests.length, { timeout: 60_000 }).toBeGreaterThan(0);
    requestsAtUpload = transport.requests.length;
    await upload(path, all);
  };
  await box.writeFile("a", pattern(4 * MiB));
  expect(pattern(4 * MiB).equals(fs.readFileSync(at("a")))).toBe(true);
  const uploads = transport.requests.filter(({ kind }) => kind === "upload");
  expect([requestsAtUpload, uploads.map(({ text }) => fs.existsSync(text))]).toEqual([1, [false]]);
});

test("an image without Python says so for the calls that need it", async () => {
  const { box } = await boxOnShell({ tools: "busybox" });
  for (const attempt of [
    () => box.makeDirectory("a"),
    () => box.downloadDirectory("/etc/apt", tempRoot()),
    () => box.uploadDirectory(tempRoot(), "a"),
  ]) {
    await expect(attempt()).rejects.toMatchObject({
      code: "UNSUPPORTED",
      effect: "none",
      message: expect.stringContaining("python3"),
    });
  }
});

test.each(["..", ".", "a/b", ""])("a listing that names %j is not believed", (name) => {
  const request = { root: "tree", directories: [""], maxDepth: 9, gitignore: false };
  expect(parseListings(Buffer.from("=\0fa\0"), request)).toHaveLength(1);
  expect(() => parseListings(Buffer.from(`=\0f${name}\0`), request)).toThrow("damaged");
});
