// The life of a sandbox on each provider's own timers. tests/local/lease.test.ts has the local one.
import type { SandboxHandle } from "beachside";
import { describe, expect, it } from "vitest";
import { cloud, failure, startCommand } from "../fleets/support.js";
import { CLOUDS, ONCE_EXPIRED } from "../support/providers.js";

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

const TARGETS = [
  ...CLOUDS.map((name) => ({ title: name, name, config: {} })),
  { title: "a Daytona VM", name: "daytona", config: { image: "daytona-vm-small" } } as const,
];

describe.concurrent.each(TARGETS)("a sandbox on $title", ({ name, config }) => {
  async function start() {
    const rig = await cloud(name, {}, config);
    return { ...rig, pass: (seconds: number) => rig.sim.clock.advance(seconds) };
  }

  it("runs for a day of use, rests when left, and has its files a week later", async () => {
    await using rig = await start();
    // It would fail if it ran again, since the file exists.
    const onCreate = (fresh: SandboxHandle) => fresh.writeTextFile("notes", "kept");
    const box = await rig.client.sandboxes.getOrCreate("user", {}, { onCreate });
    for (let minute = 0; minute < 24 * 60; minute += 12) {
      await rig.pass(12 * MINUTE);
      expect([minute, rig.phaseOf(box.id)]).toEqual([minute, "running"]);
      await box.exec(["true"]);
    }
    await rig.pass(0);
    rig.sim.clearRecords();
    await rig.pass(17 * MINUTE);
    expect(["paused", "stopped"]).toContain(rig.phaseOf(box.id));
    await rig.pass(7 * DAY);
    expect(rig.sim.requests).toEqual([]);

    const again = await (await rig.connect()).sandboxes.getOrCreate("user", {}, { onCreate });
    expect([again.id, await again.readTextFile("notes")]).toEqual([box.id, "kept"]);
    await rig.pass(17 * MINUTE);
    expect(["paused", "stopped"]).toContain(rig.phaseOf(box.id));
  });

  it("runs for as long as a wait stays open", async () => {
    await using rig = await start();
    const box = await rig.client.sandboxes.create();
    const { ending } = await startCommand(box);
    await rig.pass(HOUR);
    await box.writeTextFile("go", "");
    expect((await ending).stdoutText()).toBe("finished\n");
  });

  it("can be resumed after a suspension, and goes after keepSeconds where it can", async () => {
    await using rig = await start();
    const box = await rig.client.sandboxes.create({ lifecycle: { keepSeconds: 2 * DAY } });
    await box.suspend();
    await rig.pass(1.9 * DAY);
    await box.resume();
    await rig.client.close();
    await rig.pass(1.9 * DAY);
    expect(await rig.held()).toEqual([box.id]);
    await rig.pass(0.2 * DAY);
    const deletes = name !== "boat" && name !== "e2b";
    expect(await rig.held()).toEqual(deletes ? [] : [box.id]);
    expect((await (await rig.connect()).capabilities()).lease?.deletes).toBe(deletes);
  });

  it.each(["create", "renew"])("ends at a deadline that its %s named, used or not", async (by) => {
    await using rig = await start();
    const lifecycle = by === "create" ? { lifetimeSeconds: HOUR } : {};
    const box = await rig.client.sandboxes.create({ lifecycle });
    if (by === "renew") await box.renew({ forSeconds: HOUR });
    await rig.pass(55 * MINUTE);
    await box.exec(["true"]);
    await rig.pass(7 * MINUTE);
    expect(rig.phaseOf(box.id)).toBe(ONCE_EXPIRED[name]);
    expect((await failure(box.exec(["true"]))).message).toContain("expired");
  });
});
