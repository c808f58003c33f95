// A read that an operation overtakes is dropped. A call must then not go by what was known before it.
import { expect, test } from "vitest";
import { pause, timed } from "./scripted.js";
import { fake } from "./support.js";

test("a command runs in a sandbox that another client resumed, while a getOrCreate joins it", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.getOrCreate("key");
  await box.suspend();
  provider.entries.get(box.id)!.nativeState = "running";
  provider.onTell = () => pause(1).then(() => {});
  const { result } = await timed(() =>
    Promise.all([client.sandboxes.getOrCreate("key"), pause(0.5).then(() => box.exec(["true"]))]),
  );
  expect([result[0].id, result[1].exitCode]).toEqual([box.id, 0]);
});
