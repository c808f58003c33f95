import { Beachside } from "beachside";
import { expect, test } from "vitest";
import { failure, sh, startCommand } from "../fleets/support.js";
import { connected, HOUR, MINUTE } from "./support.js";

test("a sandbox that was captured has its latest files after its deadline", async () => {
  const { sim, client } = await connected();
  const box = await client.sandboxes.create({ lifecycle: { lifetimeSeconds: 10 * MINUTE } });
  await box.snapshot();
  await box.writeTextFile("file", "after the capture");
  await sim.clock.advance(11 * MINUTE);
  expect(await box.inspect()).toMatchObject({ state: "paused", expiresAt: null });
  await box.resume();
  expect(await box.readTextFile("file")).toBe("after the capture");
  const left = Date.parse((await box.inspect()).expiresAt ?? "") - sim.clock.now();
  expect(left / 1000).toBeGreaterThan(7 * MINUTE);
  expect(left / 1000).toBeLessThanOrEqual(10 * MINUTE);
});

test("an ephemeral sandbox is deleted at its deadline, and no client may save it", async () => {
  const { sim, client, connect, held } = await connected();
  await using ephemeral = await Beachside.connect(sim.adapter({ ephemeral: true }));
  const box = await ephemeral.sandboxes.create();
  const same = await (await connect()).sandboxes.get(box.reference);
  for (const each of [box, same])
    for (const call of [() => each.suspend(), () => each.snapshot()])
      expect((await failure(call())).code).toBe("UNSUPPORTED");
  await sim.clock.advance(17 * MINUTE);
  expect([await held(), (await client.snapshots.list()).items]).toEqual([[], []]);
});

test("a renewal reports the deadline that the plan cut it to", async () => {
  const { client } = await connected({ maxHours: 1 });
  const box = await client.sandboxes.create();
  const { expiresAt } = await box.renew({ forSeconds: 5 * HOUR });
  const { createdAt, lease } = await box.inspect();
  expect([Date.parse(expiresAt ?? "") - Date.parse(createdAt ?? ""), lease]).toEqual([
    3_600_000,
    null,
  ]);
});

test("a leased sandbox in use outlasts its plan's longest run, and its command goes on", async () => {
  const { sim, client, applied } = await connected({ maxHours: 1 });
  const box = await client.sandboxes.create();
  const states: string[] = [];
  box.subscribe((state) => states.push(state));
  const { ending } = await startCommand(box);
  await sim.clock.advance(70 * MINUTE);
  await box.writeTextFile("go", "");
  expect((await ending).stdoutText()).toBe("finished\n");
  expect([states, applied("suspend").length]).toEqual([["running"], 1]);
});

test("a preview needs its token, and neither wakes a sandbox nor moves its deadline", async () => {
  const { sim, client, connect, phaseOf } = await connected();
  const box = await client.sandboxes.create({ lifecycle: { lifetimeSeconds: HOUR } });
  await box.processes.start(sh("echo page >index.html; exec python3 -m http.server 8000"));
  await box.waitForPort(8000);
  const [first, second] = await Promise.all(
    [0, 1].map(async () => (await connect()).sandboxes.get(box.reference)),
  );
  sim.clearRecords();
  const { url, headers = {} } = await first!.preview(8000);
  const { "e2b-traffic-access-token": _token, ...routing } = headers;
  expect(await (await fetch(url, { headers })).text()).toBe("page\n");
  expect((await fetch(url, { headers: routing })).status).toBe(403);

  await sim.outside.stop(box.id);
  expect((await failure(second!.preview(8000))).code).toBe("UNAVAILABLE");
  expect((await fetch(url, { headers })).status).toBe(502);
  expect([phaseOf(box.id), sim.effects]).toEqual(["paused", []]);
});

test("the snapshot behind a fork goes with the last fork, even if that reply is lost", async () => {
  const { sim, client, connect } = await connected();
  const [one, two] = await (await client.sandboxes.create()).fork({ count: 2 });
  await one!.destroy();
  const [snapshot] = (await client.snapshots.list()).items;
  expect((await failure(client.snapshots.delete(snapshot!.reference))).code).toBe("CONFLICT");
  sim.inject({ action: "destroy", kind: "drop-after" });
  await (await (await connect()).sandboxes.get(two!.reference)).destroy();
  expect(sim.resources().snapshots).toEqual([]);
});

test("a paused sandbox's volume cannot be deleted, and is named when the sandbox goes", async () => {
  const { client, connect } = await connected();
  const volume = await client.volumes.create();
  const box = await client.sandboxes.create({ mounts: [volume.at("/mnt/data")] });
  await box.suspend();
  expect(await failure(volume.delete())).toMatchObject({ code: "CONFLICT", effect: "none" });
  const same = await (await connect()).sandboxes.get(box.reference);
  expect((await same.destroy()).retainedResources).toMatchObject([{ id: volume.id }]);
});

test("a command's wait ends when its sandbox expires, and a resume recovers its result", async () => {
  const { sim, client } = await connected();
  const box = await client.sandboxes.create({ lifecycle: { lifetimeSeconds: HOUR } });
  const { ending } = await startCommand(box);
  await sim.clock.advance(HOUR + 1);
  const { code, reference } = await failure(ending);
  expect([code, box.state]).toEqual(["UNAVAILABLE", "paused"]);
  await box.resume();
  await box.writeTextFile("go", "");
  expect(await (await client.recover(reference!)).wait()).toMatchObject({ exitCode: 0 });
});

test.for([
  ["the reply to its create", { kind: "drop-after", action: "create" }],
  ["its request to kill its own", { kind: "drop-before", action: "destroy" }],
] as const)("the loser of a keyed race leaves no sandbox when %s is lost", async ([, fault]) => {
  const { sim, client: rival, held } = await connected();
  let winner = "";
  // The rival's create goes between this client's look for the key and its own create.
  await using loser = await Beachside.connect(sim.adapter(), {
    async onReference() {
      if (winner) return;
      winner = (await rival.sandboxes.getOrCreate("key")).id;
      await sim.clock.advance(1);
      sim.inject({ ...fault, times: 1 });
    },
  });
  expect((await loser.sandboxes.getOrCreate("key")).id).toBe(winner);
  expect(sim.requests.filter((request) => request.fault)).toHaveLength(1);
  expect(sim.effects.filter(({ action }) => action === "create")).toHaveLength(2);
  expect(await held()).toEqual([winner]);
});

test("a capture that is answered 404 but left its snapshot gives that snapshot", async () => {
  const { sim, rest } = await connected();
  let isStaged = false;
  // What E2B shows when the source is killed during the capture.
  await using client = await Beachside.connect(sim.adapter(), {
    async onReference({ operation, submission }) {
      if (operation !== "capture" || isStaged) return;
      isStaged = true;
      const name = `beachside-snapshot-${submission}`;
      await rest(`POST /sandboxes/${box.id}/snapshots`, { name });
      await sim.outside.remove(box.id);
    },
  });
  const box = await client.sandboxes.create();
  const id = await box.snapshot().then(
    ({ snapshot }) => snapshot.id,
    ({ outcome }) => outcome?.snapshot?.id,
  );
  expect(sim.requests.findLast(({ action }) => action === "capture")?.status).toBe(404);
  expect(sim.resources().snapshots.map((snapshot) => snapshot.id)).toEqual([id]);
});
