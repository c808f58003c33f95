import { describe, expect, test } from "vitest";
import { connected, VM } from "./support.js";

const DAY = 86_400;

describe.each([
  ["daytona-small", "stopped"],
  [VM, "paused"],
])("with no lifetime named, %s", (image, resting) => {
  async function leased(lifecycle = {}, switches = {}) {
    const rig = await connected({ image, lifecycle }, switches);
    const phaseAfter = async (seconds: number) => {
      await rig.sim.clock.advance(seconds);
      return rig.sim.resources().sandboxes[0]?.phase;
    };
    return { ...rig, phaseAfter };
  }

  test("is suspended and then deleted, with no client alive", async () => {
    const { client, phaseAfter } = await leased();
    await client.sandboxes.create();
    await client.close();
    expect(await phaseAfter(780)).toBe("running");
    expect(await phaseAfter(140)).toBe(resting);
    expect(await phaseAfter(29.9 * DAY)).toBe(resting);
    expect(await phaseAfter(0.2 * DAY)).toBeUndefined();
  });

  test("is kept as long again after a resume", async () => {
    const { client, phaseAfter } = await leased({ keepSeconds: 2 * DAY });
    const box = await client.sandboxes.create();
    await box.suspend();
    await phaseAfter(1.5 * DAY);
    await box.resume();
    expect(await phaseAfter(1.5 * DAY)).toBe(resting);
    expect(await phaseAfter(0.6 * DAY)).toBeUndefined();
  });

  test("gives its lease up for a deadline that renew() names", async () => {
    const { client, phaseAfter } = await leased({ keepSeconds: DAY });
    const box = await client.sandboxes.create();
    await box.renew({ forSeconds: 3 * DAY });
    expect(await phaseAfter(1800)).toBe("running");
    await box.suspend();
    await box.resume();
    await box.suspend();
    expect(await phaseAfter(2 * DAY)).toBe(resting);
    expect(await phaseAfter(DAY)).toBeUndefined();
  });

  test("is still deleted when it came from a warm pool", async () => {
    const { client, raw, phaseAfter } = await leased({}, { warmPoolsStatus: 200 });
    await raw("POST", "/warm-pools", { snapshot: image, pool: 1 });
    await client.sandboxes.create();
    expect(await phaseAfter(DAY)).toBe(resting);
    expect(await phaseAfter(30 * DAY)).toBeUndefined();
  });
});

test.each([0, 1, 2])(
  "a renewal ends the lease although the reply to request %i is lost",
  async (skip) => {
    const { sim, client } = await connected();
    const box = await client.sandboxes.create();
    sim.inject({ kind: "drop-after", action: ["renew", "other"], skip });
    await box.renew({ forSeconds: 60 * DAY });
    expect(sim.requests.filter(({ fault }) => fault)).toHaveLength(1);
    expect((await box.inspect()).idleStop).toBeNull();
    await box.suspend();
    await sim.clock.advance(40 * DAY);
    expect((await box.inspect()).state).toBe("archived");
  },
);

test("a sandbox from an earlier release keeps its deadline through use and a resume", async () => {
  const { sim, client, raw } = await connected();
  const { reference } = await client.sandboxes.create();
  const { id, autoDestroyAt } = await raw("POST", "/sandbox", {
    ttlMinutes: 15,
    autoStopInterval: 0,
    labels: {
      "beachside.managed": "1",
      "beachside.network": "daytona-default",
      "beachside.lifetime-minutes": "15",
    },
  });
  const box = await client.sandboxes.get({ ...reference, id });
  await box.exec(["true"]);
  await box.suspend();
  await box.resume();
  expect((await box.inspect()).expiresAt).toBe(autoDestroyAt);
  await sim.clock.advance(920);
  expect((await box.inspect()).state).toBe("deleted");
});
