// The adapter's own connections, with no actors to retry or reconcile for it.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { Api } from "../../src/adapters/boxd/api.js";
import { getMachine } from "../../src/adapters/boxd/machines.js";
import { resolveSettings } from "../../src/adapters/boxd/settings.js";
import { transportTo } from "../../src/adapters/boxd/transport.js";
import { call, connected, failure, refused, sessionOn, until } from "./support.js";

/** A session behind a relay that can reset every connection, or leave the open ones silent. */
async function relayed() {
  const { sim, client, sent } = await connected();
  const { id } = await client.sandboxes.create();
  const sockets = new Set<Socket>();
  const network = { isUp: true };
  const relay = createServer((from) => {
    if (!network.isUp) return void from.resetAndDestroy();
    const to = connect(Number(new URL(sim.url).port), "127.0.0.1");
    for (const each of [from, to]) sockets.add(each.on("error", () => {}));
    from.pipe(to).pipe(from);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((socket) => socket.destroy());
  const silence = () => sockets.forEach((socket) => socket.unpipe());
  onTestFinished(() => void (cut(), relay.close()));
  const endpoint = `http://127.0.0.1:${(relay.address() as AddressInfo).port}`;
  const { sandboxes } = await sessionOn(sim.adapter({ endpoint }));
  return { sandboxes, record: (await sandboxes.get(id, call))!, network, cut, silence, sent };
}

it("knows that a call in an outage was never sent, and works as soon as it ends", async () => {
  const { sandboxes, record, network, cut, sent } = await relayed();
  network.isUp = false;
  cut();
  // The first may still meet the old connection.
  await failure(sandboxes.get(record.id, call));
  for (let attempt = 0; attempt < 3; attempt++)
    await refused(sandboxes.destroy(record, call), "UNAVAILABLE", /was not sent/);
  network.isUp = true;
  await sandboxes.destroy(record, call);
  expect(sent("DestroyVm")).toHaveLength(1);
});

it("leaves a connection that has gone silent for a new one", async () => {
  const { sandboxes, record, silence } = await relayed();
  silence();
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
  const { channel } = transportTo(connection, (await getMachine(connection, box.id, call))!);
  if (channel?.over !== "stdio") expect.unreachable();
  return { ...rig, box, channel };
}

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

it("opens no channel to a paused machine, which that would wake", async () => {
  const { sim, box, channel } = await channels();
  await box.suspend();
  await refused(channel.open("cat", call), "UNAVAILABLE", /not running/);
  expect(sim.resources().sandboxes).toMatchObject([{ phase: "paused" }]);
});
