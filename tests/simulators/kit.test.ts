import { existsSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { Kit } from "../../src/simulators/kit/kit.js";
import { simulatorOptionsSchema } from "../../src/simulators/kit/options.js";
import type { SimulatorOptions } from "../../src/simulators/kit/types.js";
import { daytonaRig, until } from "./daytona-rig.js";

const HOUR_MS = 3_600_000;

async function bareKit(options: SimulatorOptions = {}) {
  const kit = await Kit.start(simulatorOptionsSchema.parse(options));
  const simulator = kit.simulator({} as never);
  onTestFinished(() => simulator.close().catch(() => {}));
  return { kit, simulator };
}

describe("the clock", () => {
  test("an advance rings alarms in order, with those they set, and waits for them", async () => {
    const { clock } = (await bareKit()).kit;
    const rung: string[] = [];
    clock.after(3 * HOUR_MS, () => void rung.push("third"));
    clock.after(5 * HOUR_MS, () => void rung.push("too late"));
    clock.after(HOUR_MS, () => void rung.push("cancelled"))();
    clock.after(HOUR_MS, async () => {
      await new Promise(setImmediate);
      rung.push("first");
      clock.after(HOUR_MS, () => void rung.push("second"));
    });
    await clock.advance(4 * 3600);
    expect(rung).toEqual(["first", "second", "third"]);
    expect(Math.round((clock.now() - Date.now()) / HOUR_MS)).toBe(4);
  });

  test("an alarm further off than a timer can count does not ring early", async () => {
    const { clock } = (await bareKit()).kit;
    const rung: string[] = [];
    clock.after(1000 * HOUR_MS, () => void rung.push("far"));
    clock.after(20, () => void rung.push("near"));
    await until(() => expect(rung).toContain("near"));
    expect(rung).toEqual(["near"]);
  });

  test("an alarm's failure is reported on close", async () => {
    const { kit, simulator } = await bareKit();
    kit.clock.after(0, () => Promise.reject(new Error("broken")));
    await kit.clock.advance(1);
    await expect(simulator.close()).rejects.toThrow("broken");
  });
});

test("transitions stall until the last hold is released", async () => {
  const { kit, simulator } = await bareKit();
  const [first, second] = [simulator.outside.hold(), simulator.outside.hold()];
  const ended: string[] = [];
  kit.transitions.begin(() => void ended.push("kept"));
  const cancel = kit.transitions.begin(() => void ended.push("cancelled"));
  await kit.clock.advance(60);
  cancel();
  first();
  first();
  expect(ended).toEqual([]);
  second();
  expect(ended).toEqual(["kept"]);
});

test("the log keeps the latest requests and stays bounded", async () => {
  const { kit, simulator } = await bareKit({ logLimit: 100 });
  for (let sent = 0; sent < 100_000; sent++) kit.receive({ operation: "Get", action: "read" });
  expect(simulator.requests.length).toBeLessThan(200);
  expect(simulator.requests.at(-100)?.sequence).toBe(99_900);
});

test("a guest costs nothing until used, and closing removes it", async () => {
  const { kit, simulator } = await bareKit();
  const guests = Array.from({ length: 1000 }, () => kit.guests.create({}));
  const root = dirname(kit.guests.newPath());
  await guests[0]!.writeFile("file", "kept");
  expect(readdirSync(root)).toHaveLength(1);
  await simulator.close();
  expect([guests[0]!.status(), existsSync(root)]).toEqual(["stopped", false]);
});

test("what outsiders do shows in the resources and is no effect", async () => {
  const { simulator } = await daytonaRig();
  const { outside } = simulator;
  const ids = await Promise.all(Array.from({ length: 4 }, () => outside.create()));
  outside.hold();
  await Promise.all([outside.stop(ids[0]!), outside.fail(ids[1]!), outside.remove(ids[2]!)]);
  expect(simulator.resources().sandboxes).toEqual([
    { id: ids[0], nativeState: "stopped", phase: "stopped", labels: {} },
    { id: ids[1], nativeState: "error", phase: "failed", labels: {} },
    { id: ids[3], nativeState: "started", phase: "running", labels: {} },
  ]);
  expect([simulator.effects, simulator.requests]).toEqual([[], []]);
});

test("guests without isolation run commands too", async () => {
  const { create, exec } = await daytonaRig({ guests: "none" });
  expect((await exec(await create(), "echo hi >file; cat ~/file")).body.result).toBe("hi\n");
});
