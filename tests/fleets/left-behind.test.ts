// What forks and pools leave when their client dies or closes.
import { Beachside, type SandboxHandle } from "beachside";
import { expect, it, onTestFinished, vi } from "vitest";
import { CLOUDS, ONCE_EXPIRED } from "../support/providers.js";
import { cloud, idsOf, until } from "./support.js";

const HOUR_MS = 3_600_000;

it.for(CLOUDS)("on %s, a fork removes the day-old snapshot of a killed one", async (name) => {
  await using rig = await cloud(name);
  const source = await rig.client.sandboxes.create();
  const { snapshot: own } = await source.snapshot();
  const snapshots = async () => idsOf((await rig.client.snapshots.list()).items);
  const before = await snapshots();

  // Nothing is sent after the capture, as if its process had been killed.
  const dying = await rig.connect({
    onReference({ operation }) {
      if (operation !== "capture") throw new Error("dead");
    },
  });
  await expect((await dying.sandboxes.get(source.reference)).fork()).rejects.toThrow();
  expect(await snapshots()).toHaveLength(before.length + 1);

  const { now } = Date;
  const forkAfter = async (hours: number) => {
    await using client = await rig.connect();
    const again = await client.sandboxes.get(source.reference);
    // A fork reads the date as its chart starts.
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + hours * HOUR_MS);
    onTestFinished(() => clock.mockRestore());
    client.on("transition", () => clock.mockRestore());
    await (await again.fork())[0]!.destroy();
  };
  await forkAfter(23);
  expect(await snapshots()).toHaveLength(before.length + 1);
  await forkAfter(25);
  expect(await snapshots()).toEqual(before);
  expect(before).toContain(own.id);
});

it.for(CLOUDS)("on %s, a killed pool's sandboxes go, and a living one's stay", async (name) => {
  await using rig = await cloud(name);
  const dying = await rig.mortal();
  const killed = dying.client.sandboxes.pool({ size: 1 });
  await killed.acquire();
  await killed.ready();
  await dying.kill();
  const left = await rig.held();
  expect(left).toHaveLength(2);
  const anotherPool = async () => {
    await using client = await rig.connect();
    await client.sandboxes.pool({ size: 1 }).ready();
  };
  await rig.sim.clock.advance(3600);
  await anotherPool();
  expect(left.map(rig.phaseOf)).toEqual(left.map(() => ONCE_EXPIRED[name]));

  // Its owner has set this one aside, and its pool still has one that runs.
  await using living = rig.client.sandboxes.pool({ size: 1 });
  const aside = await living.acquire();
  if (ONCE_EXPIRED[name]) await aside.suspend();
  await rig.sim.clock.advance(25 * 3600);
  const isRunning = (id: string) => rig.phaseOf(id) === "running";
  await until(async () => (await living.ready(), (await rig.held()).some(isRunning)));
  await anotherPool();
  const held = await rig.held();
  expect(held.filter((id) => left.includes(id))).toEqual([]);
  if (ONCE_EXPIRED[name]) expect(held).toContain(aside.id);
});

it.for(["boat", "e2b"] as const)(
  "on %s, an old sandbox that a map has just suspended stays",
  async (name) => {
    await using rig = await cloud(name);
    async function work(box: SandboxHandle) {
      await box.suspend();
      await rig.sim.clock.advance(23 * 3600);
      await box.resume();
      await box.suspend();
      await rig.sim.clock.advance(23 * 3600);
      const other = await rig.connect();
      other.sandboxes.pool({ size: 1 });
      await other.close();
      return rig.phaseOf(box.id);
    }
    const ends = [];
    for await (const { result, error } of rig.client.sandboxes.map([1], work))
      ends.push(error ?? result);
    expect(ends).toEqual([ONCE_EXPIRED[name]]);
  },
);

it("a pool replaces a sandbox as soon as its channel closes", async () => {
  await using rig = await cloud("daytona");
  // With no timers, the pool's regular check cannot be what finds it.
  const clock = { now: Date.now, after: () => () => {}, run: () => {} };
  await using client = await Beachside.connect({ ...rig.setup, clock } as typeof rig.setup);
  await using pool = client.sandboxes.pool({ size: 1 });
  await pool.ready();
  const [dead] = await rig.held();
  const states: string[] = [];
  pool.subscribe((state) => states.push(state));
  await rig.sim.outside.remove(dead!);
  await until(() => states.length === 3);
  expect(states).toEqual(["full", "filling", "full"]);
  expect((await (await pool.acquire()).exec("echo alive")).stdoutText()).toBe("alive\n");
});

it("closing a client flushes and destroys a pool's sandbox that has a volume", async () => {
  await using rig = await cloud("daytona");
  const volume = await rig.client.volumes.create();
  const from = { mounts: [volume.at("/mnt/data")] };
  await rig.client.sandboxes.pool({ size: 1, from }).acquire();
  await rig.client.close();
  expect(await rig.held()).toEqual([]);
});
