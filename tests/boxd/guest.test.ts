import { createHash, randomBytes } from "node:crypto";
import { describe, expect, it } from "vitest";
import { connected, failure, refused, sh, simulate, until } from "./support.js";
import { withoutChannels } from "../support/channels.js";

withoutChannels();

const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

describe("commands", () => {
  it("cost one stream, whatever closing stdin would do", async () => {
    const { sim, client } = await connected({ halfCloseKills: true });
    const box = await client.sandboxes.create();
    sim.clearRecords();
    const output = await box.exec({ ...sh('cat; echo "$A $PWD"'), stdin: "in ", env: { A: "b" } });
    expect(output.stdoutText()).toBe("in b /home/boxd\n");
    expect(sim.requests).toMatchObject([{ operation: "Exec", status: 0 }]);
  });

  describe.each([true, false])("where a cancelled stream kills its command: %s", (cancelKills) => {
    it.each([
      ["the SDK reports a false exit 0", { kind: "end-early" }],
      ["the reply is lost", { kind: "drop-after" }],
      ["the reply is cut", { kind: "cut" }],
    ] as const)("run once and give the real exit code when %s", async (_, fault) => {
      const { sim, client } = await connected({ cancelKills });
      const box = await client.sandboxes.create();
      sim.inject({ ...fault, action: "exec" });
      const script = "echo x >>count; sleep 0.2; echo out; exit 7";
      const output = await box.exec(sh(script), { check: false });
      expect([output.exitCode, output.stdoutText()]).toEqual([7, "out\n"]);
      expect(await box.readTextFile("count")).toBe("x\n");
      expect(sim.requests.filter((request) => request.fault)).toHaveLength(1);
    });
  });

  it("outlive their connection, again and again", async () => {
    const { sim, client, sent } = await connected();
    const box = await client.sandboxes.create();
    const running = box.exec(
      sh("echo 1; touch began; until [ -e go ]; do sleep 0.05; done; echo 2"),
    );
    await until(async () => expect(await box.fileExists("/home/boxd/began")).toBe(true));
    for (let round = 0; round < 2; round++) {
      const held = await until(() => sent("Exec").find(({ open }) => open) ?? expect.unreachable());
      const heal = sim.inject({ kind: "sever", afterMs: 0 });
      await until(() => expect(held.open).toBe(false));
      heal();
    }
    // A read is retried, so after it the client is on a live connection.
    await box.inspect();
    await box.writeTextFile("go", "");
    expect((await running).stdoutText()).toBe("1\n2\n");
  });

  it("wait for the agent of a machine that has just been started", async () => {
    const { sim, sdk, connect, sent } = await simulate({ agentLagMs: 600_000 });
    const id = await sim.outside.create();
    await sim.outside.stop(id);
    await sdk.machines.start(id);
    await sim.clock.advance(1);
    const box = await (await connect()).sandboxes.get(id);
    const running = box.exec(["echo", "up"]);
    await until(() => expect(sent("Exec")[0]?.status).toBe(14));
    await sim.clock.advance(600);
    expect((await running).stdoutText()).toBe("up\n");
  });
});

describe("a call that boxd never answers", () => {
  it("ends at close(), though the call it was part of has already failed", async () => {
    const { sim, connect, sent } = await simulate();
    const client = await connect({}, { requestSeconds: 3600 });
    sim.inject({ kind: "hang", operation: "SetProxyPort" });
    sim.inject({ kind: "refuse", status: 403, operation: "SetAutoHibernateTimeout" });
    await failure(client.sandboxes.create());
    await client.close();
    await until(() => expect(sent("SetProxyPort")).toMatchObject([{ open: false }]));
  });

  it("is given up after requestSeconds, and settled by reading", async () => {
    const { sim, connect, sent } = await simulate();
    const { reference } = await (await connect()).sandboxes.create();
    const box = await (await connect({}, { requestSeconds: 2 })).sandboxes.get(reference);
    sim.inject({ kind: "hang", stage: "after", action: "suspend" });
    expect((await box.suspend()).state).toBe("paused");
    await until(() => expect(sent("SuspendVm")).toMatchObject([{ open: false }]));
  });
});

describe("an image without Python", () => {
  it("runs commands with input, moves large files, lists and inspects", async () => {
    const { client } = await connected({ hidePrograms: ["python3"] });
    const box = await client.sandboxes.create();
    const bytes = randomBytes(16 * 2 ** 20);
    const limit = { maxBytes: bytes.length };
    await box.writeFile("large", bytes, { overwrite: true, ...limit });
    expect(digest(await box.readFile("large", limit))).toBe(digest(bytes));
    const setUp = "mkdir d d/Z; cat >d/é; chmod 640 d/é; touch -d @86400.5 d/é; ln -s é d/a";
    await box.exec({ ...sh(`${setUp}; mkfifo d/pipe`), stdin: "12345" });

    expect(await box.readDirectory("d")).toMatchObject({
      completeness: "complete",
      entries: [
        { name: "Z", type: "directory" },
        { name: "a", type: "symlink" },
        { name: "pipe", type: "other" },
        { name: "é", type: "file" },
      ],
    });
    expect(await box.statFile("d/é")).toEqual({
      type: "file",
      size: 5,
      mode: 0o640,
      modifiedAt: "1970-01-02T00:00:00.500Z",
    });
    expect([await box.fileExists("none"), await box.fileExists("large/x")]).toEqual([false, false]);
    await refused(box.readDirectory("none"), "NOT_FOUND", /Cannot list "none".*ENOENT/);
    await refused(box.readDirectory("large"), "INVALID_ARGUMENT", /ENOTDIR/);
    await refused(box.moveFile("large", "moved"), "UNSUPPORTED", /python3/);
  });
});
