import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { TransitionEvent } from "beachside";
import { expect, test } from "vitest";
import { failureOf, fake } from "./support.js";

test("subscribe is called at once and on each change, through any handle, until it is stopped", async () => {
  const { client } = await fake();
  const box = await client.sandboxes.create();
  const twin = await client.sandboxes.get(box.reference);
  const states: string[] = [];
  const stop = twin.subscribe((state) => states.push(state));
  expect(states).toEqual(["running"]);
  await box.suspend();
  stop();
  await box.resume();
  expect(states).toEqual(["running", "suspending", "archived"]);
  expect(twin.state).toBe("running");
});

test("on('transition') hears every kind, and links a submission to the id it became", async () => {
  const { client } = await fake();
  const heard: TransitionEvent[] = [];
  const stop = client.on("transition", (event) => heard.push(event));
  const box = await client.sandboxes.create({ labels: { job: "a" } });
  await box.snapshot();
  await client.volumes.create();
  stop();
  await box.destroy();

  const [born, up] = heard.filter(({ kind }) => kind === "sandbox");
  expect(born).toMatchObject({ from: null, to: "creating", event: "create" });
  expect(up).toMatchObject({
    id: box.id,
    previousId: born?.id,
    to: "running",
    labels: { job: "a" },
  });
  expect(new Set(heard.map(({ kind }) => kind))).toEqual(
    new Set(["operation", "sandbox", "snapshot", "volume"]),
  );
  expect(heard.map(({ to }) => to)).not.toContain("deleting");
});

test("a listener that throws or rejects harms no call and no other listener", async () => {
  const { client } = await fake();
  const box = await client.sandboxes.create();
  const warned = once(process, "warning");
  const states: string[] = [];
  box.subscribe(() => Promise.reject(new Error("rejected")));
  client.on("transition", () => {
    throw new Error("thrown");
  });
  client.on("transition", ({ kind, to }) => kind === "sandbox" && states.push(to));
  await box.suspend();
  expect(states).toEqual(["suspending", "archived"]);
  expect(await warned).toMatchObject([{ name: "BeachsideWarning" }]);
});

test("waitFor finds a change made outside, and rejects once the state is out of reach", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  const entry = provider.entries.get(box.id)!;
  const waiting = box.waitFor(["paused", "archived"]);
  entry.nativeState = "paused";
  expect(await waiting).toBe("paused");

  const aborted = await failureOf(box.waitFor("running", { signal: AbortSignal.timeout(5) }));
  expect(aborted).toMatchObject({ code: "WAIT_ABORTED", effect: "none" });
  entry.nativeState = "deleted";
  expect((await failureOf(box.waitFor("running"))).message).toContain("will never be running");
});

test("watch yields changes made outside until the sandbox is gone", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  const script = ["archived", "running", "deleted"];
  const seen: string[] = [];
  for await (const state of box.watch({ pollMs: 50 })) {
    seen.push(state);
    provider.entries.get(box.id)!.nativeState = script.shift() ?? "deleted";
  }
  expect(seen).toEqual(["running", "archived", "running", "deleted"]);
});

test("inspect shows the provider's own word for a state it does not know", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create({ labels: { a: "b" } });
  provider.entries.get(box.id)!.nativeState = "gibberish";
  expect(await box.inspect()).toMatchObject({
    state: "outcome-unknown",
    nativeState: "gibberish",
    labels: { a: "b" },
  });
  expect(client.resources()).toContainEqual(
    expect.objectContaining({ kind: "sandbox", id: box.id, state: "outcome-unknown" }),
  );
});

test("an idle handle keeps nothing of an operation that has ended", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const { client } = await fake();
  const box = await client.sandboxes.create();
  const result = new WeakRef(await box.suspend());
  await nextTurn();
  collectGarbage();
  expect(result.deref()).toBeUndefined();
  expect(box.state).toBe("archived");
});
