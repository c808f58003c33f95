// A provider's reads can miss a sandbox that runs. That must neither leak it nor destroy it.
import { type BeachsideError, Image } from "beachside";
import { expect, test } from "vitest";
import type { FakeProvider, Mutation } from "../../model-tests/fake/provider.js";
import { answer, lose, pause, refuse, timed } from "./scripted.js";
import { failureOf, fake } from "./support.js";

/** Hides the first sandbox from reads for this long, once it runs. */
function hide(provider: FakeProvider, seconds: number) {
  const until = performance.now() + seconds * 1000;
  provider.onTell = (_, told) => {
    const isHidden = told?.id === "sandbox-1" && performance.now() < until;
    if (isHidden && told.nativeState === "running") told.nativeState = "deleted";
  };
}

const createUnlisted = (provider: FakeProvider, seconds: number) => (create: Mutation) => {
  hide(provider, seconds);
  const entry = Object.assign(create.apply(), { nativeState: "creating" });
  create.accept();
  entry.nativeState = "running";
};

test.for([
  [2, "running"],
  [60, "UNAVAILABLE"],
] as const)(
  "a create whose sandbox no read finds for %i s ends as %s, and leads to it",
  async ([seconds, ending]) => {
    const { client, provider } = await fake();
    answer(provider, createUnlisted(provider, seconds));
    const { result } = await timed(() =>
      client.sandboxes.create().then(
        ({ state, id }) => [state, id],
        ({ code, outcome }: BeachsideError) => [code, outcome?.sandbox?.id],
      ),
    );
    expect(result).toEqual([ending, "sandbox-1"]);
  },
);

test("a map destroys a sandbox that no read finds, and replaces it", async () => {
  const { client, provider } = await fake();
  answer(provider, createUnlisted(provider, 60));
  const ranIn: string[] = [];
  await timed(async () => {
    for await (const { result } of client.sandboxes.map([1], ({ id }) => id)) ranIn.push(result!);
  });
  expect([ranIn, provider.live("sandbox")]).toEqual([["sandbox-2"], []]);
});

test.for([
  ["accepted", []],
  ["lost", [lose]],
  ["refused for now", [refuse("CONFLICT", true)]],
] as const)(
  "an aborted create destroys a sandbox that no read finds, when the first request is %s",
  async ([, mishaps]) => {
    const { client, provider } = await fake();
    answer(provider, createUnlisted(provider, 60), ...mishaps);
    const abort = new AbortController();
    await timed(() => {
      void pause(1).then(() => abort.abort());
      return failureOf(client.sandboxes.create({}, { signal: abort.signal, onAbort: "destroy" }));
    });
    expect([provider.received.length, provider.live("sandbox")]).toEqual([2 + mishaps.length, []]);
  },
);

test("a caller who joins a snapshot's builder, and then misses it, leaves the build alone", async () => {
  const { client, provider } = await fake();
  const { result } = await timed(async () => {
    const building = client.snapshots.getOrCreate("k", () => pause(60).then(() => {}));
    await pause(5);
    // The search by key finds it, and the two reads after that do not.
    let reads = 0;
    provider.onTell = (_, told) => {
      if (told?.id === "sandbox-1" && [2, 3].includes(++reads)) told.nativeState = "deleted";
    };
    const joining = client.snapshots.getOrCreate("k", () => pause(120).then(() => {}));
    await pause(10);
    const seen = { isMissed: reads >= 3, builder: provider.entries.get("sandbox-1")?.nativeState };
    await Promise.allSettled([building, joining]);
    return seen;
  });
  expect(result).toEqual({ isMissed: true, builder: "running" });
});

test("builders that no read finds leave none of the images that were built for them", async () => {
  const { client, provider } = await fake();
  const usual = provider.onMutation;
  provider.onMutation = (mutation) => {
    if (mutation.kind !== "sandbox") return usual(mutation);
    const entry = Object.assign(mutation.apply(), { nativeState: "creating" });
    mutation.accept();
    entry.nativeState = "deleted";
  };
  const from = { environment: Image.oci("node:22") };
  await timed(() => failureOf(client.snapshots.getOrCreate("k", () => {}, { from })));
  expect(provider.received).toContain("image.create");
  expect(provider.live("image")).toEqual([]);
});

test("a lost destroy of a sandbox that no read found is settled by another, not by reads", async () => {
  const { client, provider } = await fake({ reconcileSeconds: 0 });
  const box = await client.sandboxes.create();
  hide(provider, 600);
  await box.inspect();
  answer(provider, lose);
  const { reference } = await failureOf(box.destroy());
  const recovery = await failureOf((await client.recover(reference)).wait());
  expect([recovery.code, provider.live("sandbox").length]).toEqual(["OUTCOME_UNKNOWN", 1]);
  await box.destroy();
  expect(provider.live("sandbox")).toEqual([]);
});
