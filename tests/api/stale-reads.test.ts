// A read that an operation overtakes is dropped. A call must then not go by what was known before it.
import type { SandboxHandle } from "beachside";
import { expect, test } from "vitest";
import { pause, timed } from "./scripted.js";
import { fake } from "./support.js";

/** Makes `work` overlap a `getOrCreate`, on a sandbox that another client has resumed. */
async function whileJoined<T>(work: (box: SandboxHandle) => Promise<T>) {
  const snapshots = { states: {}, preserve: ["filesystem"], from: ["running"] } as const;
  const { client, provider } = await fake({}, { snapshots });
  const box = await client.sandboxes.getOrCreate("key");
  await box.suspend();
  provider.entries.get(box.id)!.nativeState = "running";
  provider.onTell = () => pause(1).then(() => {});
  const { result } = await timed(() =>
    Promise.all([client.sandboxes.getOrCreate("key"), pause(0.5).then(() => work(box))]),
  );
  expect(result[0].id).toBe(box.id);
  return result[1];
}

test("a command runs", async () => {
  expect(await whileJoined((box) => box.exec(["true"]))).toMatchObject({ exitCode: 0 });
});

test("capabilities() gives the present state", async () => {
  expect(await whileJoined((box) => box.capabilities())).toMatchObject({ state: "running" });
});

test("checkSnapshot() goes by the present state", async () => {
  expect(await whileJoined((box) => box.checkSnapshot())).toEqual({ status: "supported" });
});

test("get() gives a handle that knows its state", async () => {
  const { client, provider, connect } = await fake();
  const { id } = await client.sandboxes.getOrCreate("key");
  const { sandboxes } = await connect();
  provider.onTell = () => pause(1).then(() => {});
  const get = async () => (await sandboxes.get(id)).state;
  const { result } = await timed(() =>
    Promise.all([sandboxes.getOrCreate("key"), pause(0.5).then(get)]),
  );
  expect(result[1]).toBe("running");
});
