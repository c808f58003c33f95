import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Beachside, type BeachsideError, type RecoveryReference } from "beachside";
import { describe, expect, onTestFinished, test } from "vitest";
import { pack } from "../../src/transfers/local/pack.js";
import { exactFilter } from "../../src/transfers/walk.js";
import { unshared } from "../local/helpers.js";
import { localSetup, tempRoot } from "../support/local.js";
import { CLOUDS, startSimulator } from "../support/providers.js";
import { collect, eventually, MiB, pattern, refusal, shellOf } from "./support.js";

const CLIENT = ["--import", "tsx", fileURLToPath(new URL("client.ts", import.meta.url))];

async function localBox() {
  const root = tempRoot();
  const client = await Beachside.connect(localSetup({ root }));
  onTestFinished(() => client.close());
  const box = await client.sandboxes.create();
  return { root, box, sh: shellOf(() => box) };
}

describe.concurrent.each(CLOUDS)("on %s", (cloud) => {
  test("reads, streams and a small write ride out an outage", async ({ expect }) => {
    await using sim = await startSimulator(cloud);
    await using client = await Beachside.connect(sim.adapter(), { reconcileSeconds: 90 });
    const box = await client.sandboxes.create();
    const big = pattern(3 * MiB);
    await box.writeFile("big", big);
    const reading = box.readFileStream("big");
    const first = (await reading.next()).value as Uint8Array;
    let isHealed = false;
    let others: Promise<[Uint8Array, Buffer, void]> | undefined;
    async function* source() {
      yield big;
      const heal = sim.inject({ kind: "sever", afterMs: 0 });
      const restore = sim.inject({ kind: "drop-before", probability: 1 });
      void sleep(4000).then(() => [heal(), restore(), (isHealed = true)]);
      others = Promise.all([box.readFile("big"), buffer(reading), box.writeTextFile("small", "x")]);
      yield big;
    }
    await box.writeFileStream("double", source());
    expect(isHealed).toBe(true);
    const [whole, rest] = await others!;
    expect([big.equals(whole), big.equals(Buffer.concat([first, rest]))]).toEqual([true, true]);
    expect(Buffer.concat([big, big]).equals(await box.readFile("double"))).toBe(true);
    expect(await box.readTextFile("small")).toBe("x");
  });

  test("an upload whose sandbox is destroyed says so", async ({ expect }) => {
    await using sim = await startSimulator(cloud);
    await using client = await Beachside.connect(sim.adapter());
    await using other = await Beachside.connect(sim.adapter());
    const box = await client.sandboxes.create();
    async function* source() {
      yield pattern(2 * MiB);
      await (await other.sandboxes.get(box.id)).destroy();
      for (;;) yield pattern(MiB);
    }
    await expect(box.writeFileStream("file", source())).rejects.toMatchObject({
      effect: "none",
      message: expect.stringContaining("destroyed"),
    });
  });

  test("a move whose reply is lost is settled by its reference", async ({ expect }) => {
    await using sim = await startSimulator(cloud);
    await using client = await Beachside.connect(sim.adapter());
    const box = await client.sandboxes.create({ lifecycle: { lifetimeSeconds: 3600 } });
    await box.writeTextFile("from", "x");
    const saved: RecoveryReference[] = [];
    const onReference = (reference: RecoveryReference) => saved.push(reference);
    await using hasty = await Beachside.connect(sim.adapter(), {
      reconcileSeconds: 0,
      onReference,
    });
    const same = await hasty.sandboxes.get(box.id);
    const heal = sim.inject({ kind: "drop-after", action: "exec", probability: 1 });
    const error = (await same.moveFile("from", "to").catch((thrown) => thrown)) as BeachsideError;
    heal();
    expect(error).toMatchObject({
      code: "OUTCOME_UNKNOWN",
      reference: { submission: saved[0]!.submission },
    });
    await (await client.recover(error.reference)).wait();
    expect([await box.fileExists("from"), await box.fileExists("to")]).toEqual([false, true]);
  });
});

test("a full disk refuses writes with CAPACITY, keeps no piece, and can still be read and cleared", async () => {
  const root = tempRoot();
  const [program, ...args] = unshared("--mount", [`mount -t tmpfs -o size=16m small '${root}'`]);
  const ran = await promisify(execFile)(
    program!,
    [...args, process.execPath, ...CLIENT, "disk", root],
    { timeout: 110_000 },
  );
  const expected = {
    whenFull: "CAPACITY none",
    tooLarge: ["CAPACITY none", "CAPACITY none"],
    small: "small\n",
    large: 3_000_000,
    size: 6,
    names: ["large", "small"],
    removal: "done",
    afterwards: "done",
  };
  expect(JSON.parse(ran.stdout)).toEqual({
    ...Object.fromEntries(["local", ...CLOUDS].map((name) => [name, expected])),
    bare: { ...expected, removal: "UNSUPPORTED none", afterwards: "CAPACITY none" },
  });
});

test("a client that is killed leaves no piece in the sandbox, or in a download's target", async () => {
  const { root, box, sh } = await localBox();
  const target = tempRoot();
  await sh("mkdir tree; head -c 9000000 /dev/zero >tree/big; echo a >tree/a");
  const child = spawn(process.execPath, [...CLIENT, "die", root, box.id, target], {
    stdio: "inherit",
  });
  expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
  expect(await sh("ls -A tree")).toBe("a\nbig\n");
  await eventually(() => expect(fs.readdirSync(target)).toEqual([]));
});

test("killing the helper resumes a read, and fails an upload with no effect", async () => {
  const { box, sh } = await localBox();
  const big = pattern(3 * MiB);
  await box.writeFile("big", big);
  await box.writeFile("replaced", big);
  const [reading, doomed] = [box.readFileStream("big"), box.readFileStream("replaced")];
  const first = (await reading.next()).value as Uint8Array;
  await doomed.next();
  await sh("echo other >x; mv x replaced");
  async function* source() {
    yield pattern(12 * MiB);
    // The helper is whatever holds the file open.
    await sh(`kill -9 $(find /proc/[0-9]*/fd -lname "$PWD/big" 2>/dev/null | cut -d/ -f3); true`);
    yield big;
  }
  await refusal(box.writeFileStream("new", source()), "UNAVAILABLE");
  expect(big.equals(Buffer.concat([first, await buffer(reading)]))).toBe(true);
  await refusal(collect(doomed), "CONFLICT", "ESTALE");
  expect(await sh("ls -A | grep -v ^.beachside$")).toBe("big\nreplaced\n");
});

describe("a tree that is changing", () => {
  /** Each version of `swap` is one repeated letter, and `log` counts up in lines of one length. */
  const CHURN = `
import itertools, os, shutil, time
for n in itertools.count():
    if os.path.exists("../stop") or not os.path.exists("log"): break
    with open("log", "a") as log: log.write("%09d\\n" % (n + 600000))
    with open("next", "w") as draft: draft.write("ab"[n % 2] * (n % 2 * 5000 + 9000))
    os.rename("next", "swap")
    os.makedirs("d%d/sub" % (n % 7), exist_ok=True)
    open("d%d/sub/f" % (n % 7), "w").close()
    shutil.rmtree("d%d" % ((n + 3) % 7), ignore_errors=True)
    time.sleep(0.0005)`;
  const log = Array.from({ length: 600_000 }, (_, n) => `${String(n).padStart(9, "0")}\n`).join("");

  function expectWhole(directory: string) {
    const copied = fs.readFileSync(`${directory}/log`, "latin1");
    const lines = copied.slice(log.length).split("\n").slice(0, -1);
    expect(copied.startsWith(log)).toBe(true);
    expect(lines.map(Number)).toEqual(lines.map((_, n) => n + 600_000));
    expect(lines.length).toBeGreaterThan(0);
    expect(fs.readFileSync(`${directory}/swap`, "latin1")).toMatch(/^(a{9000}|b{14000})$/);
  }

  test("is downloaded as files that existed", async () => {
    const { box } = await localBox();
    await box.writeTextFile("tree/log", log, { parents: true });
    await box.processes.start({ command: ["python3", "-c", CHURN], cwd: "tree" });
    await eventually(async () => expect(await box.fileExists("tree/swap")).toBe(true));
    for (const here of [tempRoot(), tempRoot(), tempRoot()]) {
      await box.downloadDirectory("tree", here);
      expectWhole(here);
    }
    await box.destroy();
  });

  test("is uploaded as files that existed", async () => {
    const { box } = await localBox();
    const [top, back] = [tempRoot(), tempRoot()];
    fs.mkdirSync(`${top}/tree`);
    fs.writeFileSync(`${top}/tree/log`, log);
    const churn = spawn("python3", ["-c", CHURN], { cwd: `${top}/tree`, stdio: "inherit" });
    const exited = once(churn, "exit");
    onTestFinished(async () => {
      churn.kill();
      await exited;
    });
    await eventually(() => fs.statSync(`${top}/tree/swap`));
    for (const name of ["one", "two", "three"]) {
      await box.uploadDirectory(`${top}/tree`, name);
      await box.downloadDirectory(name, `${back}/${name}`);
      expectWhole(`${back}/${name}`);
    }
  });

  test("never gives a mixture of a large file's old and new contents", async () => {
    const client = await Beachside.connect(localSetup({ isolation: "none" }));
    onTestFinished(() => client.close());
    const box = await client.sandboxes.create();
    const home = (await box.exec(["pwd"])).stdoutText().trim();
    const [old, fresh] = [Buffer.alloc(6 * MiB, "o"), Buffer.alloc(7 * MiB, "n")];
    await box.writeFile("tree/file", old, { parents: true });
    let reports = 0;
    const onProgress = () => reports++ === 0 && fs.writeFileSync(`${home}/tree/file`, fresh);
    const back = tempRoot();
    await box.downloadDirectory("tree", back, { onProgress });
    expect(fresh.equals(fs.readFileSync(`${back}/file`))).toBe(true);

    // The packer is driven by hand, to shrink the file between two of its chunks.
    const chunks: Buffer[] = [];
    for await (const chunk of pack(back, exactFilter([]), () => {})) {
      if (chunks.push(Buffer.from(chunk)) === 3) fs.writeFileSync(`${back}/file`, "short");
    }
    expect(chunks.slice(-2).join("")).toMatch(/^\["file","file",.*,5]\nshort$/);
  });
});
