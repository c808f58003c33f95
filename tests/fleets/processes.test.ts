// What holds between real processes: racing replicas, killed launchers, and exiting.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { BoundAdapter } from "beachside/adapter";
import { build } from "esbuild";
import { afterAll, describe, expect, it } from "vitest";
import { tempRoot } from "../support/local.js";
import { type CloudName, CLOUDS, ONCE_EXPIRED } from "../support/providers.js";
import type { Order } from "./replica.js";
import { account, cloud, idsOf, listed, many, PROVIDERS, until } from "./support.js";

const root = tempRoot();
const REPLICA = join(root, "replica.mjs");
symlinkSync(resolve("node_modules"), join(root, "node_modules"));
await build({
  entryPoints: ["tests/fleets/replica.ts"],
  outfile: REPLICA,
  bundle: true,
  format: "esm",
  platform: "node",
  external: ["@boxd-sh/sdk", "undici", "ws"],
});

const children: ChildProcess[] = [];
afterAll(() => children.forEach((child) => child.kill("SIGKILL")));

/** A connected process. `run` lets it do its job, and gives what it printed. */
async function replica({ adapter, credentials, config }: BoundAdapter, order: Order) {
  const settings = JSON.stringify([
    { provider: adapter.name, credentials: { ...(credentials as object) }, config },
    order,
  ]);
  const child = spawn(process.execPath, [REPLICA, settings], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  children.push(child);
  const exit = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  expect((await lines.next()).value).toBe("ready");
  return {
    exit,
    kill: () => (child.kill("SIGKILL"), exit),
    async run() {
      child.stdin.end();
      return (JSON.parse((await lines.next()).value) as string[]).sort();
    },
  };
}

const labels = { run: "42" };

describe.each(PROVIDERS)("on %s", (name) => {
  it("50 getOrCreate calls from 5 processes give one sandbox", async () => {
    await using rig = await account(name);
    const exact = (await rig.client.capabilities()).getOrCreate === "exact";
    // Best effort holds as long as the callers agree on the input.
    const inputOf = (n: number) => ({ labels: { replica: exact ? String(n) : "any" } });
    const replicas = await many(5, (n) =>
      replica(rig.setup, { job: "getOrCreate", count: 10, input: inputOf(n) }),
    );
    const ids = (await Promise.all(replicas.map((one) => one.run()))).flat();
    const [only, ...others] = await rig.held();
    expect([ids, others]).toEqual([Array(50).fill(only), []]);
  });

  it("reap removes a killed launcher's sandboxes, and not those of others", async () => {
    await using rig = await account(name);
    const others = await many(2, (n) => rig.client.sandboxes.create({ labels: { run: `${n}` } }));
    const launcher = await replica(rig.setup, { job: "launch", count: 5, input: { labels } });
    const launched = await launcher.run();
    await launcher.kill();
    await until(async () => (await listed(rig.client, labels)).length === 5);

    expect(idsOf(await rig.client.sandboxes.reap({ labels }))).toEqual(launched);
    expect(await rig.held()).toEqual(idsOf(others));
  });
});

describe("an owner that kept its sandboxes alive", () => {
  const keeping = (lifetimeSeconds: number, count: number): Order => ({
    job: "create",
    count,
    input: { lifecycle: { lifetimeSeconds, keepAlive: true } },
  });

  it.each(CLOUDS)("exits without close(), and they then expire on %s", async (name) => {
    await using rig = await cloud(name);
    const owner = await replica(rig.setup, keeping(600, 5));
    const ids = await owner.run();
    expect(await owner.exit).toEqual([0, null]);
    expect(ids.map(rig.phaseOf)).toEqual(Array(5).fill("running"));
    await rig.sim.clock.advance(660);
    expect(ids.map(rig.phaseOf)).toEqual(Array(5).fill(ONCE_EXPIRED[name]));
  });

  it("is killed, and they then expire on the local machine", async () => {
    await using rig = await account("local");
    const owner = await replica(rig.setup, { ...keeping(600, 5), job: "launch" });
    await owner.run();
    await owner.kill();
    // The local clock cannot jump, so their deadlines are brought forward instead.
    const { items } = await rig.client.sandboxes.list();
    expect(items.map(({ expiresAt }) => typeof expiresAt)).toEqual(Array(5).fill("string"));
    await many(5, async (n) =>
      (await rig.client.sandboxes.get(items[n]!.reference))
        .renew({ forSeconds: 2 })
        // It may expire before the call returns.
        .catch((error) => expect(error.code).toBe("NOT_FOUND")),
    );
    await until(async () => (await rig.held()).length === 0);
  });
});

it("close() rejects the creates that wait their turn, and the program exits", async () => {
  await using rig = await cloud("daytona");
  // At one a minute, a queue that outlived its client would keep the program for ten.
  const options = { limits: { concurrentCreates: 3, createsPerMinute: 1 } };
  const program = await replica(rig.setup, { job: "closeEarly", count: 10, options });
  const endings = await program.run();
  expect(endings.filter((ending) => !ending.startsWith("CLIENT_CLOSED"))).toEqual(await rig.held());
  expect(await program.exit).toEqual([0, null]);
  expect(rig.sent("create")).toHaveLength(1);
});

// Boat's rate limit makes its run take minutes. `FLEET=daytona,boat,boxd` chooses others.
const fleets = (process.env.FLEET?.split(",") ?? ["daytona", "boxd"]) as CloudName[];

it.concurrent.each(fleets)(
  "1,000 creates survive rate limits and lost replies on %s, and reap removes just those",
  { timeout: 1_200_000 },
  async (name) => {
    await using rig = await cloud(name, {
      rateLimit: { requests: 400, perSeconds: 1 },
      logLimit: 1e6,
    });
    const others = [
      await rig.sim.outside.create(),
      (await rig.client.sandboxes.create()).id,
    ].sort();
    const loss = { kind: "drop-after" } as const;
    const order = { input: { labels }, options: { retryRefusals: true } };
    const launcher = await replica(rig.setup, { ...order, job: "launch", count: 1000 });
    const reaper = await replica(rig.setup, { ...order, job: "reap" });
    rig.sim.clearRecords();
    // However slow the machine, some requests are refused.
    rig.sim.inject({
      kind: "refuse",
      status: 429,
      retryAfterSeconds: 1,
      probability: 0.02,
      seed: 2,
    });
    rig.sim.inject({ ...loss, probability: 0.05 });

    const launched = await launcher.run();
    await launcher.kill();
    expect(launched.filter((ending) => ending.includes(" "))).toEqual([]);
    expect(idsOf(rig.applied("create"))).toEqual(launched);
    expect(await rig.held()).toEqual([...launched, ...others].sort());
    expect(rig.sent("create").filter(({ fault }) => fault === loss.kind).length).toBeGreaterThan(
      20,
    );

    await rig.sim.clock.advance(1);
    expect(await reaper.run()).toEqual(launched);
    expect(await rig.held()).toEqual(others);
  },
);
