import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Beachside } from "beachside";
import { local, localAdapter } from "beachside/local";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { tempRoot } from "../support/local.js";
import { connect, ISOLATIONS, leftovers, output, sandboxDirectory } from "./helpers.js";

const SAVED_ID = "0123456789abcdef01234567-89abcdef";
/** The name that a process with this id, from another boot, would have given a file. */
const DEAD_OWNER = `${process.pid} another-boot.1 0123456789ab`;

/** A root as the first release left it. Never edit the fixture to suit new code. */
function savedRoot() {
  const root = tempRoot();
  cpSync(new URL("format-1", import.meta.url), root, { recursive: true });
  return root;
}

function stubEnv(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe("stored state", () => {
  it("opens in format 1", async () => {
    const root = savedRoot();
    const { sandboxes, snapshots, volumes } = await connect({ root });
    const scope = { root, isolation: "bubblewrap" };
    const box = await sandboxes.get({
      version: 1,
      provider: "local",
      apiGeneration: "v1",
      scope,
      kind: "sandbox",
      id: SAVED_ID,
    });
    expect(await box.inspect()).toMatchObject({
      state: "archived",
      labels: { team: "docs" },
      expiresAt: "2100-01-01T00:00:00.000Z",
    });
    await box.resume();
    expect(await output(box, 'cat note /mnt/data/note; echo "$GREETING"')).toBe(
      "from the disk\nfrom the volume\nfrom the variables\n",
    );

    expect((await volumes.list()).items).toMatchObject([{ name: "notes", state: "ready" }]);
    const [saved] = (await snapshots.list()).items;
    expect(saved).toMatchObject({ sourceSandboxId: SAVED_ID, preserve: "filesystem" });
    const copy = await (await snapshots.get(saved!.reference)).restore({});
    expect(await copy.readTextFile("note")).toBe("from the snapshot\n");
  });

  it.for([
    ["sandbox.json", '{ "format": 1, "lab', "it is not JSON"],
    ["sandbox.json", '{ "format": 1 }', "createdAt"],
    ["sandbox.json", '{ "format": 2 }', "Upgrade Beachside"],
    ["deadline", "soon", "holds no time"],
  ] as const)(
    "with %s holding %s fails alone, says why, and can be destroyed",
    async ([name, contents, why]) => {
      const root = savedRoot();
      const file = join(sandboxDirectory(root, SAVED_ID), name);
      writeFileSync(file, contents);
      writeFileSync(join(root, "bubblewrap/sandboxes/.DS_Store"), "");
      const { sandboxes } = await connect({ root });
      const sound = await sandboxes.create();

      const { items } = await sandboxes.list();
      expect(Object.fromEntries(items.map(({ id, state }) => [id, state]))).toEqual({
        [SAVED_ID]: "failed",
        [sound.id]: "running",
      });
      const box = await sandboxes.get({ ...sound.reference, id: SAVED_ID });
      await expect(box.exec(["true"])).rejects.toThrow(new RegExp(`${file}.*${why}`));
      await box.destroy();
      expect((await sandboxes.list()).items).toHaveLength(1);
    },
  );

  it("lists a snapshot with a damaged record as failed, and deletes it", async () => {
    const root = savedRoot();
    writeFileSync(join(root, "bubblewrap/snapshots", "a".repeat(24), "snapshot.json"), "");
    const { snapshots } = await connect({ root });
    const [item] = (await snapshots.list()).items;
    expect(item).toMatchObject({
      state: "failed",
      reason: expect.stringContaining("snapshot.json"),
    });
    await snapshots.delete(item!.reference);
    expect((await snapshots.list()).items).toEqual([]);
  });

  it.for([
    ["expired while the host was off", "deadline", "1000\n"],
    ["was half made when its client died", "unfinished", ""],
  ] as const)("loses a sandbox that %s", async ([, name, contents]) => {
    const root = savedRoot();
    writeFileSync(join(sandboxDirectory(root, SAVED_ID), name), contents);
    expect((await (await connect({ root })).sandboxes.list()).items).toEqual([]);
    expect(leftovers(root)).toEqual(["a".repeat(24), "b".repeat(24)]);
  });

  it("is freed of a dead client's lock and drafts", async () => {
    const root = savedRoot();
    mkdirSync(join(sandboxDirectory(root, SAVED_ID), "lock"));
    writeFileSync(join(sandboxDirectory(root, SAVED_ID), "lock", `${DEAD_OWNER} capturing`), "");
    mkdirSync(join(root, "bubblewrap/scratch", `${DEAD_OWNER} draft`, "disk"), { recursive: true });
    const { sandboxes } = await connect({ root });
    expect(leftovers(root)).toHaveLength(3);
    const box = await sandboxes.get((await sandboxes.list()).items[0]!.reference);
    expect((await box.resume()).state).toBe("running");
  });

  it("is not reached by an id that is a path", async () => {
    const { volumes } = await connect({ root: savedRoot() });
    const { reference } = (await volumes.list()).items[0]!;
    await expect(
      volumes.get({ ...reference, id: `../volumes/${reference.id}` }),
    ).rejects.toMatchObject({ code: "NOT_FOUND" });
  });
});

describe("connecting", () => {
  it.for(ISOLATIONS)(
    "with isolation %s takes a long root with spaces, quotes and accents",
    async (isolation) => {
      const root = join(tempRoot(), `Zoë's $HOME "projets" *`, "é".repeat(100), "long ".repeat(40));
      const box = await (await connect({ root, isolation })).sandboxes.create({ env: { A: "é" } });
      await box.writeTextFile("note", "kept");
      const { snapshot } = await box.snapshot();
      const copy = await snapshot.restore({});
      expect([await output(box, "echo $A"), await output(copy, "cat note")]).toEqual([
        "é\n",
        "kept",
      ]);
      await Promise.all([box.destroy(), copy.destroy(), snapshot.delete()]);
      expect(leftovers(root, isolation)).toEqual([]);
    },
  );

  it("finds the same sandboxes by default, and through a link to the root", async () => {
    const state = tempRoot();
    stubEnv("XDG_STATE_HOME", state);
    await using client = await Beachside.connect({ adapter: localAdapter });
    await using box = await client.sandboxes.create();
    symlinkSync(join(state, "beachside"), join(state, "link"));
    const same = await (await connect({ root: join(state, "link") })).sandboxes.get(box.reference);
    expect(same.state).toBe("running");
  });

  it("names the ways out when bubblewrap is missing, and the last works", async () => {
    stubEnv("PATH", tempRoot());
    await expect(connect()).rejects.toMatchObject({
      code: "UNSUPPORTED",
      effect: "none",
      message: expect.stringMatching(
        /apt install bubblewrap.*beachside\/docker.*isolation: "none"/,
      ),
    });
    const box = await (await connect({ isolation: "none" })).sandboxes.create();
    expect(await output(box, "echo up")).toBe("up\n");
  });

  it("passes on why an installed bubblewrap cannot start", async () => {
    const bin = tempRoot();
    writeFileSync(join(bin, "bwrap"), "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1", {
      mode: 0o755,
    });
    stubEnv("PATH", `${bin}:${process.env.PATH}`);
    await expect(connect()).rejects.toThrow(/No permissions.*user namespaces.*isolation: "none"/);
  });

  it("refuses settings that cannot work", async () => {
    const file = join(tempRoot(), "file");
    writeFileSync(file, "");
    await expect(Beachside.connect(local({ root: file }))).rejects.toThrow("Pass another root");
    await expect(Beachside.connect(local({ root: `${file}\n` }))).rejects.toThrow("line break");
    await expect(connect({ isolation: "none", network: "blocked" })).rejects.toThrow(
      "cannot block the network",
    );
  });
});
