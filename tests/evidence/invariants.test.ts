// Each check accepts a sound history and objects to a broken one.
import { Beachside, BeachsideError } from "beachside";
import { expect, test, vi } from "vitest";
import { startSimulator } from "../support/providers.js";
import * as check from "./invariants.js";

const failure = (effect: "none" | "unknown", message = "It failed.") =>
  new BeachsideError("UNAVAILABLE", message, { effect });

test("a second sandbox is noticed: as a repeat, as a change, and as lost", async () => {
  await using simulator = await startSimulator("daytona");
  await using client = await Beachside.connect(simulator.adapter());
  const [first, second] = [await client.sandboxes.create(), await client.sandboxes.create()];
  const { effects } = simulator;
  const outcome = { sandbox: second.reference };
  const partial = new BeachsideError("UNAVAILABLE", "Half made.", { effect: "partial", outcome });

  expect(check.nothingTwice(effects, { create: 2 })).toEqual([]);
  expect(check.nothingTwice(effects, { create: 1 })).toHaveLength(1);
  expect(check.noneMeansNone(failure("unknown"), effects)).toEqual([]);
  expect(check.noneMeansNone(failure("none"), effects)).toHaveLength(2);
  expect(check.nothingLost(simulator.resources(), [first, partial])).toEqual([]);
  expect(check.nothingLost(simulator.resources(), [first])).toEqual([
    expect.stringContaining(second.id),
  ]);
});

test("a command that ran twice is noticed", () => {
  expect(check.noCommandTwice(["a", "b"])).toEqual([]);
  expect(check.noCommandTwice(["a", "b", "a"])).toHaveLength(1);
});

test("a pending promise, an untyped error and an unhandled rejection are noticed", async () => {
  const transcript = new check.Transcript();
  await transcript.record("typed", () => Promise.reject(failure("none")));
  expect(check.allSettled(transcript.calls, [])).toEqual([]);

  void transcript.record("pending", () => new Promise(() => {}));
  await transcript.record("untyped", () => Promise.reject(new TypeError("oops")));
  // With a second listener in place, vitest leaves unhandled rejections to it.
  using watch = check.watchRejections();
  void Promise.reject(new Error("stray"));
  await vi.waitUntil(() => watch.unhandled.length > 0, { timeout: 60_000 });
  expect(check.allSettled(transcript.calls, watch.unhandled)).toHaveLength(3);
});

test("a stale state is noticed", async () => {
  await using simulator = await startSimulator("daytona");
  await using client = await Beachside.connect(simulator.adapter());
  const box = await client.sandboxes.create();
  const stale = { reference: box.reference, inspect: async () => ({ state: box.state }) };
  await simulator.outside.stop(box.id);

  expect(await check.agreesWithProvider(simulator, stale)).toHaveLength(1);
  expect(await check.agreesWithProvider(simulator, box)).toEqual([]);
});

test("a secret is noticed in a message, deep in a cause, and as base64", () => {
  const secret = "sk-0123456789abcdef";
  const deep = new Error("It failed.", { cause: { a: { b: { c: { secret } } } } });
  const leaks = [failure("none", `Bad key ${secret}`), deep, { token: btoa(`${secret}!`) }];

  expect(check.noSecrets([secret], [failure("none")])).toEqual([]);
  expect(check.noSecrets([secret], leaks)).toHaveLength(3);
});
