import type { BeachsideClient } from "beachside";
import { Image } from "beachside";
import { describe, expect, test } from "vitest";
import { connected, sh, VM } from "./support.js";

describe("suspending", () => {
  test.each([
    ["daytona-small", undefined, "stopped", "filesystem", "fresh"],
    [VM, undefined, "paused", "filesystem+memory", "resumed"],
    [VM, "filesystem", "stopped", "filesystem", "fresh"],
    [VM, "filesystem+memory", "paused", "filesystem+memory", "resumed"],
  ] as const)("%s set to keep %s leaves it %s", async (image, wanted, phase, kept, execution) => {
    const lifecycle = { lifetimeSeconds: 900, suspension: { preserve: wanted } };
    const { sim, client } = await connected({ image, lifecycle });
    const box = await client.sandboxes.create();
    const { expiresAt } = await box.inspect();
    expect((await box.suspend()).preserve).toBe(kept);
    expect(sim.resources().sandboxes).toMatchObject([{ phase }]);
    expect(await box.resume()).toEqual({ state: "running", execution });
    expect(sim.resources().sandboxes).toMatchObject([{ id: box.id, phase: "running" }]);
    expect((await box.inspect()).expiresAt).toBe(expiresAt);
  });

  test("a VM keeps its processes", async () => {
    const { client } = await connected({ image: VM });
    const box = await client.sandboxes.create();
    const process = await box.processes.start(sh("until [ -e go ]; do sleep 0.05; done; exit 7"));
    await box.suspend();
    await box.resume();
    await box.writeTextFile("go", "");
    expect((await process.wait()).exitCode).toBe(7);
  });

  test("a VM that is then stopped resumes fresh", async () => {
    const { sim, client } = await connected({ image: VM });
    const box = await client.sandboxes.create();
    await box.suspend();
    await sim.outside.stop(box.id);
    expect((await box.resume()).execution).toBe("fresh");
  });

  test("a container is refused when memory must be kept", async () => {
    const lifecycle = { suspension: { preserve: "filesystem+memory" } } as const;
    const { client, refuses } = await connected({ lifecycle });
    const box = await client.sandboxes.create();
    await refuses(() => box.suspend(), "UNSUPPORTED", "is a container");
  });

  test("a sandbox with mounts is refused", async () => {
    const { client, refuses } = await connected();
    const volume = await client.volumes.create();
    const box = await client.sandboxes.create({ mounts: [volume.at("/mnt/data")] });
    await refuses(() => box.suspend(), "UNSUPPORTED", "volumes mounted");
  });

  test.each([0, 30])("is refused when auto-delete is %i minutes", async (minutes) => {
    const { client, raw, refuses } = await connected({ lifecycle: { lifetimeSeconds: 900 } });
    const box = await client.sandboxes.create();
    await raw("POST", `/sandbox/${box.id}/autodelete/${minutes}`);
    await refuses(() => box.suspend(), "UNAVAILABLE", "auto-delete");
    await refuses(() => box.snapshot(), "UNAVAILABLE", "auto-delete");
  });
});

test("calls that do not fit the state are refused", async () => {
  const { client, refuses } = await connected();
  const box = await client.sandboxes.create();
  await refuses(() => box.resume(), "CONFLICT", "it is running");
  await box.suspend();
  await refuses(() => box.suspend(), "CONFLICT", "it is archived");
  await refuses(() => box.renew(), "UNAVAILABLE", "resume()");
  await refuses(() => box.preview(3000), "UNAVAILABLE", "resume()");
});

test("a sandbox in cold storage cannot be captured, but resumes", async () => {
  const { sim, client, raw, refuses } = await connected();
  const box = await client.sandboxes.create();
  await box.suspend();
  await raw("POST", `/sandbox/${box.id}/archive`);
  await sim.clock.advance(5);
  await refuses(() => box.snapshot(), "CONFLICT", "has it archived");
  expect(await box.resume()).toEqual({ state: "running", execution: "fresh" });
  expect(sim.resources().sandboxes).toMatchObject([{ phase: "running" }]);
});

test("a renewal counts whole minutes from now, and may shorten the lifetime", async () => {
  const { sim, client } = await connected({ lifecycle: { lifetimeSeconds: 6000 } });
  const box = await client.sandboxes.create();
  await box.renew();
  const { expiresAt } = await box.renew({ forSeconds: 61 });
  const renewals = sim.requests.filter(({ action }) => action === "renew");
  expect(renewals.map(({ url }) => url?.split("/").at(-1))).toEqual(["100", "2"]);
  expect(Math.round((Date.parse(expiresAt!) - renewals[1]!.at) / 60_000)).toBe(2);
});

test("a sandbox stops when idle, and is deleted at its deadline even so", async () => {
  const { sim, client } = await connected({
    lifecycle: { idleSeconds: 120, lifetimeSeconds: 900 },
  });
  const box = await client.sandboxes.create();
  await box.renew();
  await sim.clock.advance(140);
  expect((await box.inspect()).state).toBe("archived");
  await sim.clock.advance(900);
  expect((await box.inspect()).state).toBe("deleted");
});

test("destroy waits out a transition, and close leaves sandboxes running", async () => {
  const { sim, client, raw } = await connected();
  const [box, kept] = [await client.sandboxes.create(), await client.sandboxes.create()];
  const release = sim.outside.hold();
  await raw("POST", `/sandbox/${box.id}/stop`);
  const destroying = box.destroy();
  await expect
    .poll(() => sim.requests.some(({ status }) => status === 409), { timeout: 60_000 })
    .toBe(true);
  release();
  await destroying;
  await client.close();
  expect(sim.resources().sandboxes).toMatchObject([{ id: kept.id, phase: "running" }]);
});

describe.each(["older", "newer"] as const)("on the %s server", (server) => {
  async function everyMutation({ sandboxes, volumes, images }: BeachsideClient) {
    const box = await sandboxes.create();
    await box.renew({ forSeconds: 3600 });
    await box.suspend();
    const { snapshot } = await box.snapshot();
    await box.resume();
    await box.destroy();
    await snapshot.delete();
    await (await volumes.create({ name: "data" })).delete();
    await images.delete((await images.build({ source: Image.oci("python:3") })).reference);
  }
  const actions = [
    "create",
    "renew",
    "suspend",
    "capture",
    "resume",
    "destroy",
    "snapshot.delete",
    "volume.create",
    "volume.delete",
    "image.build",
    // An image is deleted by the same route as a snapshot.
    "snapshot.delete",
  ] as const;

  test.each([{ kind: "drop-after" }, { kind: "garble", as: "html" }] as const)(
    "every mutation is sent once and settled by reading after %j",
    async (fault) => {
      const { sim, client } = await connected({ lifecycle: { lifetimeSeconds: 900 } }, { server });
      sim.inject({ ...fault, action: actions, times: Infinity });
      await everyMutation(client);
      expect(sim.requests.filter((r) => r.fault).map(({ action }) => action)).toEqual(actions);
      expect(sim.resources()).toEqual({ sandboxes: [], snapshots: [], volumes: [], images: [] });
    },
  );
});
