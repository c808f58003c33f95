// When the client extends a lease, against a provider in memory and a clock that jumps.
import { Beachside, type CreateInput } from "beachside";
import { type BoundAdapter, type Lease, refused } from "beachside/adapter";
import { expect, onTestFinished, test, vi } from "vitest";
import { FakeProvider } from "../../model-tests/fake/provider.js";
import { Clock } from "../../src/simulators/kit/clock.js";
import { fake } from "./support.js";

const LEASE: Lease = { idleSeconds: 900, keepSeconds: 86_400 };

async function leased(input?: CreateInput) {
  const provider = new FakeProvider();
  const clock = new Clock(expect.unreachable as never);
  const start = clock.now();
  const bound = provider.adapter({ lease: { keeps: "filesystem", deletes: true } });
  const rig = {
    provider,
    /** The minute of each extension. */
    extended: [] as number[],
    beforeExtending: async () => {},
  };
  const setLease = (id: string, lease: Lease | undefined) =>
    Object.assign(provider.entries.get(id)!, { lease });
  const connect: BoundAdapter["adapter"]["connect"] = async (...given) => {
    const { sandboxes, defaults, ...session } = await bound.adapter.connect(...given);
    return {
      ...session,
      defaults: { ...defaults, lease: LEASE },
      sandboxes: {
        ...sandboxes,
        create: async (request, call) => ({
          ...setLease((await sandboxes.create(request, call)).id, request.lease),
        }),
        renew: (box, seconds, call) => sandboxes.renew!(setLease(box.id, undefined), seconds, call),
        async extendLease() {
          await rig.beforeExtending();
          provider.received.push("sandbox.extend");
          rig.extended.push(Math.floor((clock.now() - start) / 60_000));
        },
      },
    };
  };
  const open = async () => {
    const setup: BoundAdapter = { adapter: { ...bound.adapter, connect }, clock };
    const client = await Beachside.connect(setup);
    onTestFinished(() => client.close());
    return client;
  };
  onTestFinished(() => clock.stop());
  const client = await open();
  const box = await client.sandboxes.create(input);
  const minutes = (count: number) => clock.advance(count * 60);
  return Object.assign(rig, { client, open, box, minutes, clock });
}

function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, wait: vi.fn(() => opened) };
}

test("use extends it at most once a minute, and an idle client never does", async () => {
  const { box, minutes, extended } = await leased();
  await box.exec(["true"]);
  await minutes(3);
  await Promise.all(Array.from({ length: 50 }, () => box.exec(["true"])));
  await minutes(600);
  expect(extended).toEqual([3]);
});

test("looking is not use, and the first call through a reopened handle is", async () => {
  const { box, open, minutes, extended } = await leased();
  const again = await (await open()).sandboxes.get(box.id);
  await again.inspect();
  await minutes(2);
  await again.exec(["true"]);
  await minutes(60);
  expect(extended).toEqual([2]);
});

test("a call does not wait for its extension, and close() does", async () => {
  const rig = await leased();
  const slow = gate();
  await rig.minutes(2);
  rig.beforeExtending = slow.wait;
  await rig.box.exec(["true"]);
  expect(rig.extended).toEqual([]);
  const closed = rig.client.close().then(() => [...rig.extended]);
  setImmediate(slow.open);
  expect(await closed).toEqual([2]);
});

test("an open wait extends it until the wait ends, on one timer", async () => {
  const { box, provider, minutes, extended, clock } = await leased();
  const timers = vi.spyOn(clock, "after");
  const running: (() => void)[] = [];
  provider.onMutation = (mutation) => running.push(() => mutation.accept());
  const commands = Promise.all([box.exec(["sleep"]), box.exec(["sleep"])]);
  await vi.waitUntil(() => running.length === 2, { timeout: 60_000 });
  expect(timers).toHaveBeenCalledOnce();
  await minutes(18);
  for (const end of running) end();
  await commands;
  await minutes(600);
  expect(extended).toEqual([5, 10, 15, 18]);
});

test("an extension that fails is tried again, while the use that asked for it is recent", async () => {
  const rig = await leased();
  let failures = 2;
  rig.beforeExtending = async () => {
    if (failures-- > 0) throw refused("UNAVAILABLE", "Not now.");
  };
  await rig.minutes(2);
  await rig.box.exec(["true"]);
  await rig.minutes(8);
  expect(rig.extended).toEqual([4]);

  failures = 1000;
  await rig.box.exec(["true"]);
  await rig.minutes(600);
  expect(1000 - failures).toBeOneOf([15, 16]);
});

test.for(["suspend", "renew"] as const)("%s waits for an extension under way", async (call) => {
  const rig = await leased();
  const slow = gate();
  await rig.minutes(2);
  rig.beforeExtending = slow.wait;
  await rig.box.exec(["true"]);
  await vi.waitUntil(() => slow.wait.mock.calls.length > 0, { timeout: 60_000 });
  const change = call === "suspend" ? rig.box.suspend() : rig.box.renew({ forSeconds: 60 });
  setTimeout(slow.open, 50);
  await change;
  expect(rig.provider.received.slice(-2)).toEqual(["sandbox.extend", `sandbox.${call}`]);
});

test("a deadline that another client named is left alone", async () => {
  const { box, open, minutes, extended } = await leased();
  await (await (await open()).sandboxes.get(box.id)).renew({ forSeconds: 3600 });
  await minutes(2);
  await box.exec(["true"]);
  await minutes(60);
  expect([extended, (await box.inspect()).lease]).toEqual([[], null]);
});

test("renew() with no argument extends the lease, and names no deadline", async () => {
  const { box, extended } = await leased({ lifecycle: { keepSeconds: 7200 } });
  await box.renew();
  expect([extended, (await box.inspect()).lease]).toEqual([[0], { ...LEASE, keepSeconds: 7200 }]);
});

test("a named lifetime has no lease, and cannot be combined with keepSeconds", async () => {
  const { box, client, minutes, extended } = await leased({ lifecycle: { lifetimeSeconds: 600 } });
  await minutes(2);
  await box.exec(["true"]);
  await minutes(2);
  expect([extended, (await box.inspect()).lease]).toEqual([[], null]);
  for (const lifecycle of [{ lifetimeSeconds: 600, keepSeconds: 7200 }, { keepSeconds: 60 }])
    await expect(client.sandboxes.create({ lifecycle })).rejects.toThrow("keepSeconds");
});

test("an adapter without leases gives its default lifetime, and refuses keepSeconds", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  await box.renew();
  expect(provider.received).toEqual(["sandbox.create", "sandbox.renew"]);
  expect((await client.capabilities()).lease).toBeNull();
  await expect(client.sandboxes.create({ lifecycle: { keepSeconds: 7200 } })).rejects.toMatchObject(
    { code: "UNSUPPORTED" },
  );
});
