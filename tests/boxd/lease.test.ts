import { expect, it } from "vitest";
import { call, connected, sessionOn } from "./support.js";

const DAY = 86_400;
const lease = { idleSeconds: 900, keepSeconds: 2 * DAY };

async function leased() {
  const rig = await connected({}, { lifecycle: { keepSeconds: lease.keepSeconds } });
  const box = await rig.client.sandboxes.create();
  const { sandboxes } = await sessionOn(rig.sim.adapter());
  const record = (await sandboxes.get(box.id, call))!;
  const after = async (seconds: number) => {
    await rig.sim.clock.advance(seconds);
    return rig.sim.resources().sandboxes[0]?.nativeState;
  };
  return { ...rig, box, sandboxes, record, after };
}

it("freezes, hibernates and deletes an unused machine, and an extension wakes nothing", async () => {
  const { client, sandboxes, record, after } = await leased();
  await client.close();
  expect(record.lease).toEqual(lease);
  expect([await after(700), await after(201)]).toEqual(["running", "standby"]);
  await sandboxes.extendLease!(record, lease, call);
  expect([await after(1), await after(DAY)]).toEqual(["standby", "hibernated"]);
  expect(await after(DAY + 1)).toBeUndefined();
});

it("turns the idle timers off when a renewal names a deadline", async () => {
  const { box, after } = await leased();
  await box.renew({ forSeconds: 10_000 });
  expect([await after(9000), await after(1001)]).toEqual(["running", undefined]);
});

it("sees no lease on a machine as the first release left it", async () => {
  const { sdk, sandboxes } = await leased();
  const labels = { "beachside.managed": "1", "beachside.set-up": "done" };
  const config = { autoSuspendTimeout: 0 };
  const { id } = await sdk.machines.create({ org: "my-org", labels, config, deleteAfter: 900 });
  expect(await sandboxes.get(id, call)).toMatchObject({ lease: undefined, needsSetUp: false });
});
