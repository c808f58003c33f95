import { once } from "node:events";
import {
  chownSync,
  chmodSync,
  copyFileSync,
  existsSync,
  readFileSync,
  rmSync,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { LocalSandbox } from "../../src/adapters/local/sandbox.js";
import { configSchema } from "../../src/adapters/local/settings.js";
import { Store } from "../../src/adapters/local/store.js";
import { localSetup, tempRoot } from "../support/local.js";
import {
  connect,
  eventually,
  ISOLATIONS,
  leftovers,
  output,
  processStates,
  runClient,
  sandboxDirectory,
  sh,
  sleepers,
  startClient,
  startDaemon,
  uniqueSeconds,
} from "./helpers.js";

const ARCHIVING = { suspension: { preserve: "filesystem" } } as const;

describe.for(ISOLATIONS)("with isolation %s", (isolation) => {
  it("outlives a client that exits by itself after close(), and reopens elsewhere", async () => {
    const config = { root: tempRoot(), isolation };
    const seconds = uniqueSeconds();
    const script = `echo before >note; sleep ${seconds} &`;
    const { reference } = await runClient("leave", {
      config,
      script,
      create: { env: { KEPT: "yes" } },
    });

    const box = await (await connect(config)).sandboxes.get(reference);
    expect(await output(box, "cat note; echo $KEPT")).toBe("before\nyes\n");
    await eventually(() => sleepers(seconds)).toEqual(["S"]);
  });

  it("freezes its processes on suspend, and thaws them on resume", async () => {
    const box = await (await connect({ isolation })).sandboxes.create();
    const daemon = await startDaemon(box);
    expect(await box.suspend()).toEqual({ state: "paused", preserve: "filesystem+memory" });
    await eventually(() => sleepers(daemon)).toEqual(["T"]);
    await box.snapshot();
    expect([box.state, sleepers(daemon)]).toEqual(["paused", ["T"]]);
    expect(await box.resume()).toEqual({ state: "running", execution: "resumed" });
    await eventually(() => sleepers(daemon)).toEqual(["S"]);
  });

  it("ends its processes and keeps its files when only those are to be preserved", async () => {
    const box = await (await connect({ isolation, lifecycle: ARCHIVING })).sandboxes.create();
    const daemon = await startDaemon(box);
    await output(box, 'echo kept >"${TMPDIR:-/tmp}/note"');
    expect(await box.suspend()).toEqual({ state: "archived", preserve: "filesystem" });
    expect(sleepers(daemon)).toEqual([]);
    expect(await box.resume()).toEqual({ state: "running", execution: "fresh" });
    expect(await output(box, 'cat "${TMPDIR:-/tmp}/note"')).toBe("kept\n");
  });

  it("leaves no process or file after destroy()", async () => {
    const root = tempRoot();
    const box = await (await connect({ root, isolation, network: "internet" })).sandboxes.create();
    const daemon = await startDaemon(box);
    const init = join(sandboxDirectory(root, box.id, isolation), "init");
    const slirp = existsSync(init) ? [`\0${readFileSync(init, "utf8").split(" ")[0]}\0tap0`] : [];
    const helpers = () => [root, ...slirp].map((text) => processStates(text).length > 0);
    expect(helpers()).not.toContain(false);
    await box.exec(sh("mkdir -p shut/in; chmod 0 shut"));
    await box.suspend();

    await box.destroy();
    expect([sleepers(daemon), leftovers(root, isolation)]).toEqual([[], []]);
    await eventually(helpers).not.toContain(true);
  });

  it("ends at its lifetime with no client alive, whether running, paused or archived", async () => {
    const root = tempRoot();
    const clients = [
      await connect({ root, isolation }),
      await connect({ root, isolation, lifecycle: ARCHIVING }),
    ] as const;
    const boxes = await Promise.all([0, 0, 1].map((index) => clients[index]!.sandboxes.create()));
    const daemons = await Promise.all(boxes.map(startDaemon));
    await Promise.all(boxes.slice(1).map((box) => box.suspend()));
    expect(boxes.map(({ state }) => state)).toEqual(["running", "paused", "archived"]);
    await Promise.all(clients.map((client) => client.close()));

    // A lifetime short from the start could end during the set-up, and renew() needs it running.
    const store = await Store.open(configSchema.parse({ root, isolation }));
    await Promise.all(boxes.map(({ id }) => new LocalSandbox(store, id).lifetime.renew(1)));
    await eventually(() => [...leftovers(root, isolation), ...processStates(root)]).toEqual([]);
    expect(daemons.flatMap(sleepers)).toEqual([]);
  });
});

it("ends at the lifetime it was created with", async () => {
  const config = { root: tempRoot(), lifecycle: { lifetimeSeconds: 2 } };
  const client = await connect(config);
  await client.sandboxes.create().catch((error) => expect(error.code).toBe("NOT_FOUND"));
  await client.close();
  await eventually(() => [...leftovers(config.root), ...processStates(config.root)]).toEqual([]);
});

it("stops a sandbox whose directory someone deletes", async () => {
  const root = tempRoot();
  const box = await (await connect({ root })).sandboxes.create();
  const daemon = await startDaemon(box);
  rmSync(join(root, "bubblewrap"), { recursive: true });
  await eventually(() => sleepers(daemon)).toEqual([]);
});

it("gives one sandbox to processes that race with one key", async () => {
  const config = { root: tempRoot() };
  localSetup(config);
  const children = await Promise.all([1, 2, 3].map(() => startClient("race", { config })));
  await Promise.all(children.map(({ stdout }) => once(stdout, "data")));
  for (const { stdin } of children) stdin.end();
  const ids = await Promise.all(children.map(({ stdout }) => text(stdout)));
  expect(ids[0]).toMatch(/^"[0-9a-f-]+"\n$/);
  expect([new Set(ids).size, leftovers(config.root).length]).toEqual([1, 1]);
});

it("does not let an old reference reach the next sandbox of its key", async () => {
  const { sandboxes } = await connect();
  const first = await sandboxes.create({}, { idempotencyKey: "reused" });
  await first.destroy();
  await sandboxes.create({}, { idempotencyKey: "reused" });
  await expect(sandboxes.get(first.reference)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

it("starts one guest when several clients resume at once", async () => {
  const config = { root: tempRoot(), lifecycle: ARCHIVING };
  const box = await (await connect(config)).sandboxes.create();
  await box.suspend();
  const others = await Promise.all(
    [1, 2, 3].map(async () => (await connect(config)).sandboxes.get(box.reference)),
  );
  await Promise.allSettled(others.map((other) => other.resume()));
  expect(others.map(({ state }) => state)).toEqual(["running", "running", "running"]);
  expect(processStates(`--bind\0${sandboxDirectory(config.root, box.id)}/disk/home`)).toHaveLength(
    1,
  );
});

it("works for an ordinary user, unreadable files included", async () => {
  const NOBODY = 65_534;
  const root = tempRoot();
  let as = {};
  if (process.getuid?.() === 0) {
    // Root's own Node may be where nobody else can reach it.
    const node = join(root, "node");
    copyFileSync(process.execPath, node);
    chmodSync(node, 0o755);
    chownSync(root, NOBODY, NOBODY);
    as = { node, uid: NOBODY, gid: NOBODY };
  }
  const script =
    "stat -c %a shut; chmod 700 shut; stat -c %a shut/file; chmod 600 shut/file; cat shut/file";
  const tour = (network: string) => runClient("tour", { config: { root, network }, script }, as);
  let result = await tour("internet");
  // Some hosts keep the tunnel device for root.
  if ((statSync("/dev/net/tun").mode & 0o006) === 0) {
    expect(result).toEqual({
      code: "UNSUPPORTED",
      message: expect.stringContaining("needs /dev/net/tun"),
    });
    result = await tour("blocked");
  }
  expect(result).toMatchObject({ states: ["paused", "running"], said: "0\n0\nkept\n" });
  expect(result.uid).toBeGreaterThan(0);
  expect(leftovers(root)).toEqual([]);
});
