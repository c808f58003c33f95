// The adapter's own connections, with no actors to retry or reconcile for it.
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { Api } from "../../src/adapters/boxd/api.js";
import { getMachine } from "../../src/adapters/boxd/machines.js";
import { resolveSettings } from "../../src/adapters/boxd/settings.js";
import { transportTo } from "../../src/adapters/boxd/transport.js";
import { startRelay } from "../support/relay.js";
import { call, connected, failure, refused, sessionOn, until } from "./support.js";

async function relayed() {
  const { sim, client, sent } = await connected();
  const { id } = await client.sandboxes.create();
  const relay = await startRelay(sim.url);
  onTestFinished(relay[Symbol.dispose]);
  const { sandboxes } = await sessionOn(sim.adapter({ endpoint: relay.url }));
  return { sandboxes, record: (await sandboxes.get(id, call))!, relay, sent };
}

it("knows that a call in an outage was never sent, and works as soon as it ends", async () => {
  const { sandboxes, record, relay, sent } = await relayed();
  const end = relay.outage();
  // The first may still meet the old connection.
  await failure(sandboxes.get(record.id, call));
  for (let attempt = 0; attempt < 3; attempt++)
    await refused(sandboxes.destroy(record, call), "UNAVAILABLE", /was not sent/);
  end();
  await sandboxes.destroy(record, call);
  expect(sent("DestroyVm")).toHaveLength(1);
});

it("leaves a connection that has gone silent for a new one", async () => {
  const { sandboxes, record, relay } = await relayed();
  relay.silence();
  const lost = await failure(sandboxes.get(record.id, { ...call, requestSeconds: 0.2 }));
  expect(lost.effect).toBe("unknown");
  expect(await sandboxes.get(record.id, call)).toMatchObject({ id: record.id });
});

async function channels() {
  const rig = await connected();
  const box = await rig.client.sandboxes.create();
  const api = await Api.load(rig.sim.apiKey, new URL(rig.sim.url));
  onTestFinished(() => api.close());
  const settings = resolveSettings({ org: "my-org", network: "internet" });
  const connection = { api, org: "org_1", settings };
  const transport = transportTo(connection, (await getMachine(connection, box.id, call))!);
  const { channel } = transport;
  if (channel?.over !== "stdio") expect.unreachable();
  return { ...rig, box, channel, transport };
}

it("releases each kind of stream when its call is aborted", async () => {
  const { sim, sent, transport } = await channels();
  const abort = new AbortController();
  const aborting = { ...call, signal: abort.signal };
  const operations = ["Exec", "FsWrite", "FsRead"];
  for (const operation of operations) sim.inject({ kind: "hang", operation });
  const calls = Promise.allSettled([
    transport.run("true", 600, aborting),
    transport.upload("/tmp/a", new Uint8Array(4e6), aborting),
    transport.download("/tmp/a", aborting),
  ]);
  const areOpen = () => operations.map((operation) => sent(operation)[0]?.open);
  await until(() => expect(areOpen()).toEqual([true, true, true]));
  abort.abort("enough");
  expect(await calls).toEqual(Array(3).fill({ status: "rejected", reason: "enough" }));
  await until(() => expect(areOpen()).toEqual([false, false, false]));
});

it("carries exact bytes over a channel, past the signal that opened it", async () => {
  const { channel } = await channels();
  const opening = new AbortController();
  const stream = await channel.open("echo noise >&2; cat", { ...call, signal: opening.signal });
  opening.abort();
  const bytes = Buffer.alloc(5_000_000, Buffer.from(Array.from({ length: 256 }, (_, n) => n)));
  expect(Buffer.concat(await stream.end(bytes).toArray()).equals(bytes)).toBe(true);
});

it("holds back the writer of a channel that nobody reads, at either end", async () => {
  const { box, channel } = await channels();
  const flood = "head -c 32000000 /dev/zero";
  const stream = await channel.open(
    `touch began; ${flood}; touch done; head -c 32000000 | wc -c`,
    call,
  );
  let accepted = 0;
  const piece = Buffer.alloc(100_000);
  const writing = (async () => {
    for (; accepted < 32e6; accepted += piece.length)
      if (!stream.write(piece)) await once(stream, "drain");
  })();
  await until(async () => expect(await box.fileExists("began")).toBe(true));
  // Time enough for the flood to pass elsewhere, over the same simulator.
  await text(await channel.open(flood, call));
  expect([await box.fileExists("done"), accepted < 16e6]).toEqual([false, true]);
  expect((await text(stream)).slice(32e6)).toBe("32000000\n");
  await writing;
});

it("ends a channel to a machine that was paused, and opens none, which would wake it", async () => {
  const { sim, box, channel } = await channels();
  const stream = await channel.open("cat", call);
  stream.write("up");
  await once(stream, "data");
  await box.suspend();
  stream.write("anyone?");
  await once(stream, "close");
  await refused(channel.open("cat", call), "UNAVAILABLE", /not running/);
  expect(sim.resources().sandboxes).toMatchObject([{ phase: "paused" }]);
});
