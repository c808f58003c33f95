import { Image, Preserve } from "beachside";
import { expect, test } from "vitest";
import { connected, failure, refusal, sh, simulate } from "./support.js";

const CREATE = "POST /sandboxes";
const many = (count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`K${index}`, "v"]));

test("a sandbox is private and gets none of the account's secrets by default", async () => {
  const { client, raw, sent } = await connected({ organization: true });
  const operation = await client.sandboxes.submitCreate();
  const box = await operation.wait();
  const { sandbox } = await raw(`GET /sandboxes/${box.id}`);
  expect(sandbox).toMatchObject({ visibility: "private", type: "default", ttlSeconds: 900 });
  expect((await box.exec(sh('echo "[$ACCOUNT_SECRET]"'))).stdoutText()).toBe("[]\n");
  expect(sent(CREATE)[0]?.sent?.headers["idempotency-key"]).toBe(operation.reference.submission);
});

test("a named environment is attached, and an unknown one allocates nothing", async () => {
  const { sim, connect } = await simulate({ environments: { ci: { TOKEN: "for-ci" } } });
  const wrong = await connect({ environment: "cd" });
  await refusal(wrong.sandboxes.create(), "NOT_FOUND", /Check the environment setting/);
  expect(sim.effects).toEqual([]);
  const box = await (await connect({ environment: "ci" })).sandboxes.create();
  expect((await box.exec(["printenv", "TOKEN"])).stdoutText()).toBe("for-ci\n");
});

test.for([
  [{ resources: { vcpus: 1 } }, {}, "small"],
  [{ resources: { vcpus: 2, memoryMiB: 4097 } }, {}, "default"],
  [{ resources: { vcpus: 5 } }, {}, "large"],
  [{ resources: { vcpus: 1 } }, { resources: { memoryMiB: 32_768 } }, "xlarge"],
] as const)("the settings %j and the input %j pick the size %s", async ([config, input, type]) => {
  const { client, raw } = await connected({}, config);
  const { id } = await client.sandboxes.create(input);
  expect((await raw(`GET /sandboxes/${id}`)).sandbox.type).toBe(type);
});

test.for([
  ["blocked egress", { network: "blocked" }, "UNSUPPORTED", /network "blocked"/],
  ["a region", { region: "eu" }, "UNSUPPORTED", /no choice of region/],
  ["an OCI image", { environment: Image.oci("alpine") }, "UNSUPPORTED", /OCI/],
  ["64 vCPUs", { resources: { vcpus: 64 } }, "UNSUPPORTED", /largest size/],
  [
    "memory snapshots",
    { requirements: { snapshot: { preserve: Preserve.FILESYSTEM_AND_MEMORY } } },
    "UNSUPPORTED",
    /memory/,
  ],
  ["a short life", { lifecycle: { lifetimeSeconds: 59 } }, "INVALID_ARGUMENT", /60 seconds/],
  ["a long life", { lifecycle: { lifetimeSeconds: 2_592_001 } }, "INVALID_ARGUMENT", /30 days/],
  ["16 labels", { labels: many(16) }, "INVALID_ARGUMENT", /room for 15 labels/],
  ["an accented label key", { labels: { é: "x" } }, "INVALID_ARGUMENT", /ASCII/],
  ["a long label", { labels: { a: "é".repeat(129) } }, "INVALID_ARGUMENT", /256 bytes/],
  ["101 variables", { env: many(101) }, "INVALID_ARGUMENT", /100 variables/],
  ["a large env", { env: { A: "x".repeat(65_536) } }, "INVALID_ARGUMENT", /64 KiB/],
  ["a long variable name", { env: { ["A".repeat(115)]: "" } }, "INVALID_ARGUMENT", /114/],
] as const)("a create with %s is refused before any request", async ([, input, code, message]) => {
  const { sim, client } = await connected();
  sim.clearRecords();
  await refusal(client.sandboxes.create(input), code, message);
  expect(sim.requests).toEqual([]);
});

test("a create that is at every limit at once is accepted", async () => {
  const { client } = await connected();
  const labels = { ...many(14), long: "é".repeat(128) };
  const lifecycle = { lifetimeSeconds: 2_592_000 };
  const box = await client.sandboxes.create({ labels, lifecycle, env: many(100) });
  expect((await box.inspect()).labels).toEqual(labels);
  expect((await client.sandboxes.list({ labels: { "K0=v": "" } })).items).toEqual([]);
});

test("volumes and image builds are refused before any request", async () => {
  const { sim, client } = await connected();
  sim.clearRecords();
  await refusal(client.volumes.create(), "UNSUPPORTED", /volumes/);
  await refusal(client.images.build({ source: Image.oci("alpine") }), "UNSUPPORTED", /images/);
  expect(sim.requests).toEqual([]);
});

test.for([
  [{ trial: true }, { lifecycle: { lifetimeSeconds: 7201 } }, "FORBIDDEN", /at most 7200/],
  [{ trial: true }, { resources: { vcpus: 16 } }, "FORBIDDEN", /xlarge/],
  [{ runningLimit: 0 }, {}, "CAPACITY", /limit_reached/],
  [{}, { environment: Image.prepared("bsh_revoked") }, "NOT_FOUND", /snapshot_not_found/],
  [{ snapshotsOff: true }, { requirements: { snapshot: {} } }, "UNSUPPORTED", /snapshots off/],
  [{ zeroDataRetention: true }, { requirements: { snapshot: {} } }, "UNSUPPORTED", /snapshots/],
] as const)("an account with %j refuses %j", async ([switches, input, code, message]) => {
  const { sim, client } = await connected(switches);
  await refusal(client.sandboxes.create(input), code, message);
  expect(sim.effects).toEqual([]);
});

test.for([
  [402, "credit_required", "CAPACITY", "none", undefined],
  [403, "api_key_expired", "UNAUTHENTICATED", "none", undefined],
  [429, "rate_limited", "RATE_LIMIT", "none", 7],
  [429, "member_limit_reached", "CAPACITY", "none", 7],
  [429, "trial_compute_limit_reached", "CAPACITY", "none", undefined],
  [503, "no_ready_machine", "CAPACITY", "none", 7],
  [503, "out_of_capacity", "CAPACITY", "none", 7],
  [409, "idempotency_in_progress", "OUTCOME_UNKNOWN", "unknown", undefined],
  [500, "http_500", "OUTCOME_UNKNOWN", "unknown", undefined],
  [503, "newly_invented", "OUTCOME_UNKNOWN", "unknown", undefined],
] as const)("%i %s is %s with effect %s", async ([status, native, code, effect, wait]) => {
  const { sim, client, sent } = await connected({}, {}, { reconcileSeconds: 0 });
  sim.inject({ kind: "refuse", action: "create", status, code: native, retryAfterSeconds: 7 });
  const error = await failure(client.sandboxes.create());
  expect([error.code, error.effect, error.retryAfterSeconds]).toEqual([code, effect, wait]);
  expect(sent(CREATE)).toHaveLength(1);
});

test("a create whose reply is lost is repeated under its key, when the list lags", async () => {
  const { sim, client, sent } = await connected(
    { listLagMs: 600_000 },
    {},
    { reconcileSeconds: 99 },
  );
  sim.inject({ kind: "drop-after", action: "create" });
  const creating = client.sandboxes.create();
  await creating;
  expect(sim.effects).toEqual([{ action: "create", id: (await creating).id }]);
  expect(sent(CREATE)).toHaveLength(2);
});

test("a create that ends in error names a sandbox that can be destroyed", async () => {
  const { sim, client } = await connected({ createsEnd: "error" });
  const error = await failure(client.sandboxes.create());
  expect(error).toMatchObject({ code: "UNAVAILABLE", effect: "partial" });
  expect(error.message).toContain("failed to boot");
  await (await client.sandboxes.get(error.outcome!.sandbox!)).destroy();
  expect(sim.resources().sandboxes).toEqual([]);
});

test("a cancelled create gives Boat's reason, and leaves nothing to destroy", async () => {
  const { sim, client } = await connected({ createsEnd: "cancelled" });
  const error = await failure(client.sandboxes.create());
  expect(error.message).toContain("No machine was available");
  expect(error.outcome).toBeUndefined();
  expect(sim.resources().sandboxes).toEqual([]);
});

test("clients that race for a key get one sandbox", async () => {
  const { sim, connect } = await simulate({ acceptMs: 100 });
  const clients = await Promise.all([connect(), connect(), connect()]);
  const boxes = await Promise.all(clients.map((one) => one.sandboxes.getOrCreate("user-1")));
  expect(sim.effects).toHaveLength(1);
  expect(boxes.map(({ id }) => id)).toEqual(Array(3).fill(sim.effects[0]?.id));
});

test.for(["replay", "not-found", "create"] as const)(
  "a key names a new sandbox after each destroy, when Boat's answer to an old key is %s",
  async (keyAfterDelete) => {
    // The list never catches up, so only Boat's keys can join the two clients.
    const { sim, client, connect } = await connected({ keyAfterDelete, listLagMs: 3_600_000 });
    const other = await connect();
    const key = { idempotencyKey: "job" };
    for (let round = 1; round <= 3; round += 1) {
      const box = await client.sandboxes.create({ env: { A: "1", B: "2" } }, key);
      expect((await other.sandboxes.create({ env: { B: "2", A: "1" } }, key)).id).toBe(box.id);
      await box.destroy();
      expect(sim.effects).toHaveLength(2 * round);
    }
  },
);

test("a key whose sandbox is gone can be used with other input", async () => {
  const { sim, client } = await connected();
  const key = { idempotencyKey: "job" };
  await (await client.sandboxes.create({ labels: { try: "1" } }, key)).destroy();
  const { id } = await client.sandboxes.create({ labels: { try: "2" } }, key);
  expect(sim.resources().sandboxes).toMatchObject([{ id, labels: { try: "2" } }]);
});

test("a key that has run through its 500 sandboxes is refused", async () => {
  const { sim, client, sent } = await connected();
  sim.inject({ kind: "refuse", action: "create", status: 404, times: Infinity });
  await refusal(client.sandboxes.create({}, { idempotencyKey: "job" }), "CAPACITY", /another key/);
  expect([sent(CREATE).length, sim.effects]).toEqual([500, []]);
});
