// What forks and pools leave when their client dies or closes.
import { expect, it, onTestFinished, vi } from "vitest";
import { CLOUDS } from "../support/providers.js";
import { cloud, idsOf } from "./support.js";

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
    // A fork reads the date as it is called.
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + hours * HOUR_MS);
    onTestFinished(() => clock.mockRestore());
    const forking = again.fork();
    clock.mockRestore();
    await (await forking)[0]!.destroy();
  };
  await forkAfter(23);
  expect(await snapshots()).toHaveLength(before.length + 1);
  await forkAfter(25);
  expect(await snapshots()).toEqual(before);
  expect(before).toContain(own.id);
});

it("closing a client flushes and destroys a pool's sandbox that has a volume", async () => {
  await using rig = await cloud("daytona");
  const volume = await rig.client.volumes.create();
  const from = { mounts: [volume.at("/mnt/data")] };
  await rig.client.sandboxes.pool({ size: 1, from }).acquire();
  await rig.client.close();
  expect(await rig.held()).toEqual([]);
});
