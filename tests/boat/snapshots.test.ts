import { Image } from "beachside";
import { expect, test } from "vitest";
import { connected, failure, refusal, sh } from "./support.js";

async function captured(...setup: Parameters<typeof connected>) {
  const world = await connected(...setup);
  const box = await world.client.sandboxes.create();
  const { snapshot } = await box.snapshot();
  const saveAgain = () =>
    world.raw("POST /saved-snapshots", { sandboxId: box.id, name: snapshot.id });
  return { ...world, box, snapshot, saveAgain };
}

test("an archived source stays archived, and its snapshot boots as an image", async () => {
  const { client, connect } = await connected();
  const box = await client.sandboxes.create();
  await box.writeTextFile("state", "saved");
  await box.suspend();
  const { snapshot, source } = await box.snapshot();
  expect(source).toEqual({ state: "archived", restarted: false });
  expect(snapshot.id).toMatch(/^beachside-snapshot-[0-9a-f]{24}$/);
  await box.destroy();
  const copy = await (await connect({ image: snapshot.id })).sandboxes.create();
  expect(await copy.readTextFile("state")).toBe("saved");
});

test.for([
  ["has been saved again", true, true],
  ["is being saved again", false, true],
  ["is being saved again and shows no capture", false, false],
] as const)("a name that %s is a CONFLICT", async ([, finished, resaveShowsOldId]) => {
  const { sim, connect, snapshot, saveAgain } = await captured({ resaveShowsOldId });
  if (!finished) sim.outside.hold();
  await saveAgain();
  await sim.clock.advance(1);
  sim.clearRecords();
  const { snapshots } = await connect();
  await refusal(snapshot.inspect(), "CONFLICT", /saved again/);
  await refusal(snapshot.restore({}), "CONFLICT", /saved again/);
  await refusal(snapshot.delete(), "CONFLICT", /saved again/);
  await refusal(snapshots.get(snapshot.reference), "CONFLICT", /saved again/);
  await refusal(snapshots.delete(snapshot.reference), "CONFLICT", /saved again/);
  expect(sim.effects).toEqual([]);
});

test("the list gives a working reference to a name that was saved again", async () => {
  const { sim, client, snapshot, saveAgain } = await captured();
  await saveAgain();
  await sim.clock.advance(1);
  const { items } = await client.snapshots.list();
  await client.snapshots.delete(items[0]!.reference);
  expect(sim.effects.at(-1)).toEqual({ action: "snapshot.delete", id: snapshot.id });
});

test("a second save that fails leaves the first usable", async () => {
  const { sim, snapshot, saveAgain } = await captured();
  sim.configure({ savesFail: true });
  await saveAgain();
  await sim.clock.advance(1);
  expect(sim.resources().snapshots).toMatchObject([{ nativeState: "failed" }]);
  expect((await snapshot.restore({})).state).toBe("running");
});

test("a failed capture names the snapshot, so that it can be deleted", async () => {
  const { sim, client } = await connected({ savesFail: true });
  const box = await client.sandboxes.create();
  const error = await failure(box.snapshot());
  expect(error.message).toContain("could not be saved");
  await client.snapshots.delete(error.outcome!.snapshot!);
  expect([box.state, sim.resources().snapshots]).toEqual(["running", []]);
});

test("a full allowance refuses the capture", async () => {
  const { sim, box } = await captured({ snapshotLimit: 1 });
  await refusal(box.snapshot(), "CAPACITY", /Delete a snapshot first/);
  expect([box.state, sim.resources().snapshots.length]).toEqual(["running", 1]);
});

test("a restore keeps the saved size, can grow it, and cannot shrink it", async () => {
  const { sim, connect, raw, snapshot } = await captured({}, { resources: { vcpus: 8 } });
  const same = await (await connect({ resources: { vcpus: 1 } })).snapshots.get(snapshot.reference);
  const sizeOf = async (input: object) =>
    (await raw(`GET /sandboxes/${(await same.restore(input)).id}`)).sandbox.type;
  expect([await sizeOf({}), await sizeOf({ resources: { vcpus: 9 } })]).toEqual([
    "large",
    "xlarge",
  ]);
  await refusal(same.restore({ resources: { vcpus: 1 } }), "INVALID_ARGUMENT", /more resources/);
  expect(sim.resources().sandboxes).toHaveLength(3);
});

test("a copy does not inherit its source's variables, as a restore or from an image", async () => {
  const { client } = await connected();
  const source = await client.sandboxes.create({ env: { TOKEN: "the-source's" } });
  const { snapshot } = await source.snapshot();
  const fromImage = await client.sandboxes.create({ environment: Image.prepared(snapshot.id) });
  for (const copy of [await snapshot.restore({}), fromImage])
    expect((await copy.exec(sh('echo "[$TOKEN]"'))).stdoutText()).toBe("[]\n");
});

test("snapshots saved elsewhere are listed too, in pages that Boat does not offer", async () => {
  const { client, raw, box, snapshot } = await captured();
  await raw("POST /saved-snapshots", { sandboxId: box.id, name: "my-base" });
  const first = await client.snapshots.list({ limit: 1 });
  const second = await client.snapshots.list({ limit: 1, cursor: first.nextCursor });
  expect([...first.items, ...second.items].map(({ id }) => id)).toEqual([snapshot.id, "my-base"]);
  expect(second.nextCursor).toBeUndefined();
});
