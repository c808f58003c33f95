import { Beachside } from "beachside";
import { expect, test } from "vitest";
import { addressOf } from "../../src/adapters/e2b/addresses.js";
import { configSchema } from "../../src/adapters/e2b/settings.js";
import { failure, listed, many } from "../fleets/support.js";
import { connected } from "./support.js";

test("a reference opens with any key of its team, and another team's is not told that it is gone", async () => {
  const { sim, client } = await connected();
  const { id, reference } = await client.sandboxes.create();
  await using rotated = await Beachside.connect(sim.adapter({ apiKey: sim.issueKey("same") }));
  await using stranger = await Beachside.connect(sim.adapter({ apiKey: sim.issueKey("other") }));
  expect(reference.scope).toEqual({ team: sim.teamId });
  expect((await rotated.sandboxes.get(reference)).id).toBe(id);
  expect((await failure(stranger.sandboxes.get(reference))).code).toBe("INVALID_ARGUMENT");
});

test("connecting asks for the team where E2B does not name it, and refuses a wrong team or key", async () => {
  const { sim } = await connected();
  const refusal = (config: object) => failure(Beachside.connect(sim.adapter(config)));
  expect((await refusal({ apiKey: "e2b_wrong" })).code).toBe("UNAUTHENTICATED");
  expect((await refusal({ team: crypto.randomUUID() })).message).toContain("cannot act for team");
  sim.configure({ namesTeam: false });
  expect((await refusal({})).message).toContain("set team");
  await using named = await Beachside.connect(sim.adapter({ team: sim.teamId }));
  expect((await named.capabilities()).scope).toEqual({ team: sim.teamId });
});

test.for([
  [{}, null, 49_983, "https://sandbox.e2b.app"],
  [{}, null, 3000, "https://3000-i1.e2b.app"],
  [{}, "eu.example", 49_983, "https://49983-i1.eu.example"],
  [{ endpoint: "https://own.example" }, null, 49_983, "https://own.example"],
  [{ endpoint: "https://own.example" }, "eu.example", 3000, "https://3000-i1.eu.example"],
  [{ sandboxEndpoint: "https://s.example" }, "eu.example", 3000, "https://s.example"],
] as const)("with %j and the domain %s, port %i is at %s", ([config, domain, port, url]) => {
  const started = { sandboxID: "i1", envdVersion: "0.6.13", domain };
  expect(addressOf(configSchema.parse(config), started, port).url).toBe(url);
});

test("a quota and a want of nodes are CAPACITY with no effect, unlike a rate limit", async () => {
  const { sim, client } = await connected({ maxRunning: 0 });
  const refusal = () => failure(client.sandboxes.create());
  expect(await refusal()).toMatchObject({ code: "CAPACITY", effect: "none" });
  sim.inject({
    action: "create",
    kind: "refuse",
    status: 503,
    code: "sandbox_capacity_unavailable",
  });
  expect(await refusal()).toMatchObject({ code: "CAPACITY", effect: "none" });
  sim.inject({ action: "create", kind: "refuse", status: 429, retryAfterSeconds: 7 });
  expect(await refusal()).toMatchObject({ code: "RATE_LIMIT", retryAfterSeconds: 7 });
});

test("what E2B would not honour is refused before anything is sent", async () => {
  const { client, sent } = await connected();
  const inputs = [
    { region: "eu" },
    { resources: { vcpus: 4 } },
    { network: { allow: ["10.1.0.0/16"] } },
    { network: { allow: ["internet", "0.0.0.0/0"] } },
    { network: { allow: ["2001:db8::/32"] } },
  ];
  for (const input of inputs)
    expect((await failure(client.sandboxes.create(input))).code).toBe("UNSUPPORTED");
  expect(sent("create")).toEqual([]);
});

test("an allow list and a blocked network deny the rest, also after a lease has ended", async () => {
  const { client, rest } = await connected({}, { network: "blocked" });
  const rulesOf = async ({ id }: { id: string }) =>
    (await rest(`GET /sandboxes/${id}`)).body.network;
  const box = await client.sandboxes.create({ network: { allow: ["*.a.org", "192.0.2.0/24"] } });
  await box.renew({ forSeconds: 600 });
  expect(await rulesOf(box)).toEqual({
    allowPublicTraffic: false,
    allowOut: ["*.a.org", "192.0.2.0/24"],
    denyOut: expect.arrayContaining(["0.0.0.0/0"]),
  });
  expect((await rulesOf(await client.sandboxes.create())).denyOut).toEqual(["0.0.0.0/0"]);
});

test("clients that race for one key are left with one sandbox, though E2B made several", async () => {
  const { sim, connect, held, sent } = await connected();
  const clients = await many(3, () => connect());
  const release = sim.outside.hold();
  const racing = Promise.all(clients.map(({ sandboxes }) => sandboxes.getOrCreate("user")));
  await expect.poll(async () => (await held()).length, { timeout: 60_000 }).toBe(3);
  release();
  const ids = (await racing).map(({ id }) => id);
  expect([sent("create").length, [...new Set(ids)]]).toEqual([3, await held()]);
  expect(await held()).toHaveLength(1);
});

test("labels that look percent-encoded are matched exactly", async () => {
  const { client } = await connected();
  const [encoded, plain] = await Promise.all(
    ["a%3Db+c", "a=b c"].map((job) => client.sandboxes.create({ labels: { job } })),
  );
  expect(await listed(client, { job: "a%3Db+c" })).toEqual([encoded?.id]);
  expect(await listed(client, { job: "a=b c" })).toEqual([plain?.id]);
});
