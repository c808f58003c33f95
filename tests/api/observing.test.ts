import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { SandboxHandle, TransitionEvent } from "beachside";
import { expect, onTestFinished, test, vi } from "vitest";
import { type AnyActorRef, type InspectionEvent, waitFor } from "xstate";
import { applyAndLose, failureOf, fake } from "./support.js";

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

test("subscribe works unbound, and is the same function each time", async () => {
  const { client } = await fake();
  const box = await client.sandboxes.create();
  const { subscribe } = box;
  const states: string[] = [];
  subscribe((state) => states.push(state));
  await box.suspend();
  expect([states, box.subscribe === subscribe]).toEqual([
    ["running", "suspending", "archived"],
    true,
  ]);
});

test("a handle's actor shows nested states to XState, and cannot be driven or crashed", async () => {
  const { client, intercept } = await fake();
  const box = await client.sandboxes.create();
  const values: unknown[] = [];
  const warned = once(process, "warning");
  box.actor.subscribe(() => expect.fail("a broken listener"));
  box.actor.subscribe({ next: ({ value }) => values.push(value) });
  const arrival = intercept();
  const suspending = box.suspend();
  await waitFor(box.actor, (snapshot) => snapshot.matches({ suspending: "sending" }));
  applyAndLose(await arrival);
  await suspending;

  expect(values).toEqual([
    { suspending: "sending" },
    { "outcome-unknown": "reconciling" },
    "archived",
  ]);
  expect(await warned).toMatchObject([{ name: "BeachsideWarning" }]);
  expect([box.actor.id, box.actor.send, box.actor.stop]).toEqual([box.id, undefined, undefined]);
});

test("XState's waitFor rejects when an actor ends in another state", async () => {
  const { client } = await fake();
  const volume = await client.volumes.create();
  const hopeless = failureOf(waitFor(volume.actor, (snapshot) => snapshot.matches("failed")));
  await volume.delete();
  expect((await hopeless).message).toMatch(/terminated/);
});

test("an inspector hears every chart, sees an operation's parent and no secret, and harms nothing", async () => {
  const heard: InspectionEvent[] = [];
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { client } = await fake({
    inspect(event: InspectionEvent) {
      heard.push(event);
      throw new Error("broken");
    },
  });
  const box = await client.sandboxes.create({ env: { TOKEN: "hush-hush" } });
  const { actor } = await box.submitSuspend();

  const steps = heard.flatMap((event) =>
    event.type === "@xstate.snapshot" && event.actorRef === actor ? [event.snapshot] : [],
  );
  expect(steps.slice(0, 7)).toMatchObject(
    [
      { new: "made" },
      { new: "queued" },
      { new: "checking" },
      { new: "ready" },
      { prepared: "saving" },
      "sending",
      { accepted: "polling" },
    ].map((value) => ({ value })),
  );
  expect((actor as AnyActorRef)._parent).toBe(box.actor);
  expect(heard.filter(({ actorRef }) => "send" in actorRef)).toEqual([]);
  expect(JSON.stringify(heard)).not.toContain("hush");
  expect(warn).toHaveBeenCalledWith(expect.stringContaining("broken"), "BeachsideWarning");
});

test("events have the labels of a create whose reply is lost, and a volume's name", async () => {
  const { client, provider, intercept } = await fake({ reconcileSeconds: 0 });
  const heard: TransitionEvent[] = [];
  client.on("transition", (event) => heard.push(event));
  void intercept().then((mutation) => mutation.lose());
  await failureOf(client.sandboxes.create({ labels: { job: "a" } }));
  expect(heard.filter(({ kind }) => kind === "sandbox")).toMatchObject([
    { to: "creating", step: "sending", labels: { job: "a" } },
    { to: "outcome-unknown", step: "reconciling", labels: { job: "a" } },
  ]);

  const entry = Object.assign(provider.add("volume", "ready"), { name: "cache" });
  await client.volumes.get(provider.reference(entry));
  expect(heard.at(-1)).toMatchObject({ kind: "volume", name: "cache" });
});

test("onReference can inspect the sandbox in the middle of its snapshot", async () => {
  const states: string[] = [];
  let box: SandboxHandle | undefined;
  const { client, provider } = await fake({
    onReference: async () => box && states.push((await box.inspect()).state),
  });
  provider.capturesStopped = true;
  box = await client.sandboxes.create();
  expect((await box.snapshot()).source).toEqual({ state: "running", restarted: true });
  expect(new Set(states)).toEqual(new Set(["running", "archived"]));
});
