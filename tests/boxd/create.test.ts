import { Image } from "beachside";
import { describe, expect, it } from "vitest";
import { connected, failure, GiB, refused, sh, simulate, until } from "./support.js";

describe("a new machine", () => {
  it("is isolated, in the org, and with a lifetime never idles and expires", async () => {
    const { sim, sdk, client } = await connected({}, { lifecycle: { lifetimeSeconds: 900 } });
    const box = await client.sandboxes.create({ labels: { job: "a" } });
    expect(await sdk.machines.get(box.id)).toMatchObject({
      org: { id: "org_1" },
      imageRef: "boxd/default:latest",
      networking: { isolated: true },
      idle: { suspendAfter: 0, hibernateAfter: 0, destroyAfter: 0 },
    });
    expect(await box.inspect()).toMatchObject({ idleStop: null, nativeState: "running" });
    await sim.clock.advance(700);
    expect(sim.resources().sandboxes).toMatchObject([{ phase: "running" }]);
    await sim.clock.advance(201);
    await refused(box.exec(["true"]), "NOT_FOUND", /expired/);
  });

  it.each([
    [{ resources: { vcpus: 3 } }, {}, 4],
    [{ resources: { vcpus: 1, memoryMiB: 4097 } }, {}, 2],
    [{ resources: { vcpus: 8 } }, {}, 8],
    [{ resources: { vcpus: 8 } }, { resources: { memoryMiB: 512 } }, 1],
  ])("with settings %j and input %j has %i vCPUs", async (config, input, vcpu) => {
    const { sdk, client } = await connected({}, config);
    const { id } = await client.sandboxes.create(input);
    expect((await sdk.machines.get(id)).resources).toMatchObject({
      vcpu,
      memoryBytes: vcpu * 4 * GiB,
    });
  });

  it("boots the connection's image unless the call names another", async () => {
    const { sdk, client } = await connected({}, { image: "debian:13" });
    const usual = await client.sandboxes.create();
    const other = await client.sandboxes.create({ environment: Image.oci("alpine:3") });
    expect((await sdk.machines.get(usual.id)).imageRef).toBe("debian:13");
    expect((await sdk.machines.get(other.id)).imageRef).toBe("alpine:3");
  });

  it("lives at least 60 seconds, also when renewed", async () => {
    const { sim, client } = await connected({}, { lifecycle: { lifetimeSeconds: 5 } });
    const before = sim.clock.now();
    const box = await client.sandboxes.create();
    const renewedAt = sim.clock.now();
    const created = Date.parse((await box.inspect()).expiresAt!);
    const renewed = Date.parse((await box.renew({ forSeconds: 1.5 })).expiresAt!);
    for (const [deadline, from] of [
      [created, before],
      [renewed, renewedAt],
    ] as const) {
      expect(deadline).toBeGreaterThanOrEqual(from + 60_000);
      expect(deadline).toBeLessThanOrEqual(sim.clock.now() + 60_000);
    }
  });

  it("keeps its variables off its record, out of its home and out of a restored copy", async () => {
    const { sdk, client } = await connected();
    const box = await client.sandboxes.create({ env: { TOKEN: "s3cret-é" } });
    const look = sh('echo "[$TOKEN]"; ls -A; grep -rls "s3[c]ret" . /var/tmp/ /tmp; true');
    expect((await box.exec(look)).stdoutText()).toBe("[s3cret-é]\n");
    expect(JSON.stringify(await sdk.machines.get(box.id))).not.toContain("s3cret");
    const copy = await (await box.snapshot()).snapshot.restore({});
    expect((await copy.exec(look)).stdoutText()).toBe("[]\n");
  });

  it("has the variables that the first release wrote, and its restored copy has not", async () => {
    const { sdk, client } = await connected();
    const box = await client.sandboxes.create();
    await sdk.machines.fs.write(box.id, ".beachside/env", "export OLD='kept'\n");
    const look = sh('echo "[$OLD]"; ls .beachside');
    expect((await box.exec(look)).stdoutText()).toBe("[kept]\nenv\n");
    const copy = await (await box.snapshot()).snapshot.restore({});
    expect((await copy.exec(look)).stdoutText()).toBe("[]\n");
  });

  it("is handed over only when its agent answers", async () => {
    const { sim, client, sent } = await connected({ agentLagMs: 600_000 });
    const creating = client.sandboxes.create();
    await until(() => expect(sent("FsRealpath").length).toBeGreaterThan(1));
    expect(sent("UpdateVmLabels")).toEqual([]);
    await sim.clock.advance(600);
    expect((await (await creating).exec(["echo", "up"])).stdoutText()).toBe("up\n");
  });

  it("is shared by two clients whose keyed creates race", async () => {
    const { sim, connect, sent } = await simulate();
    const clients = [await connect(), await connect()];
    // The first client's look-up finds nothing, and the second has created by the time it acts.
    let overtake = (): void => {};
    const overtaken = new Promise<void>((resolve) => (overtake = resolve));
    let waiting = false;
    const slow = await connect({}, { onReference: () => ((waiting = true), overtaken) });
    const create = (client: typeof slow) =>
      client.sandboxes.create({ env: { A: "b" } }, { idempotencyKey: "k" });
    const late = create(slow);
    await until(() => expect(waiting).toBe(true));
    const boxes = await Promise.all(clients.map(create));
    overtake();
    boxes.push(await late);
    expect(sent("CreateVm").at(-1)?.status).toBe(6);
    expect(new Set(boxes.map(({ id }) => id))).toEqual(new Set([sim.resources().sandboxes[0]?.id]));
    expect(sim.resources().sandboxes).toHaveLength(1);
  });
});

describe("a refused create allocates nothing", () => {
  const labels = (count: number) =>
    Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, ""]));

  it.each<[string, object, string, RegExp]>([
    ["a region", { region: "eu" }, "UNSUPPORTED", /region/],
    ["a blocked network", { network: "blocked" }, "UNSUPPORTED", /blocked/],
    ["a prepared image", { environment: Image.prepared("base") }, "UNSUPPORTED", /prepared/],
    ["9 vCPUs", { resources: { vcpus: 9 } }, "UNSUPPORTED", /largest machine/],
    ["a capital in a label key", { labels: { Job: "a" } }, "INVALID_ARGUMENT", /"Job"/],
    ["boxd's own label prefix", { labels: { "boxd/a": "" } }, "INVALID_ARGUMENT", /boxd\/a/],
    ["60 labels", { labels: labels(60) }, "INVALID_ARGUMENT", /at most 59 labels/],
    [
      "snapshots without memory",
      { requirements: { snapshot: { preserve: "filesystem" } } },
      "UNSUPPORTED",
      /filesystem/,
    ],
  ])("for %s", async (_, input, code, message) => {
    const { client, sent } = await connected();
    await refused(client.sandboxes.create(input), code, message);
    expect(sent("CreateVm")).toEqual([]);
  });

  it("for either quota, which is CAPACITY with boxd's reason", async () => {
    const { sim, client } = await connected({ maxMachines: 1, maxVcpus: 2 });
    await refused(client.sandboxes.create({ resources: { vcpus: 4 } }), "CAPACITY", /org quota/);
    await client.sandboxes.create({ labels: labels(59) });
    await refused(client.sandboxes.create(), "CAPACITY", /VM limit reached/);
    expect(sim.resources().sandboxes).toHaveLength(1);
  });

  it("for a rate limit, at the cost of one request", async () => {
    const { sim, client } = await connected();
    sim.clearRecords();
    sim.inject({ kind: "refuse", status: 429, times: Infinity });
    await refused(client.sandboxes.create(), "RATE_LIMIT", /rate limit/);
    expect(sim.requests).toHaveLength(1);
  });

  it("and images cannot be built or listed", async () => {
    const { sim, client } = await connected();
    await refused(client.images.build({ source: Image.oci("alpine:3") }), "UNSUPPORTED", /image/);
    await refused(client.images.list(), "UNSUPPORTED", /image/);
    expect(sim.effects).toEqual([]);
  });
});

describe("a create that fails after allocation", () => {
  it.each([
    "SetDeleteAfter",
    "SetProxyPort",
    "SetAutoHibernateTimeout",
    "FsWrite",
    "UpdateVmLabels",
  ])("at %s gives a sandbox that can be reopened and destroyed", async (operation) => {
    const { sim, client, connect } = await connected({ createSetsExpiry: false });
    sim.inject({ kind: "refuse", status: 403, operation, times: Infinity });
    const error = await failure(client.sandboxes.create({ env: { A: "b" } }));
    expect(error).toMatchObject({ code: "FORBIDDEN", effect: "partial" });
    expect(sim.resources().sandboxes).toMatchObject([{ id: error.outcome?.sandbox?.id }]);
    await (await (await connect()).sandboxes.get(error.outcome!.sandbox!)).destroy();
    expect(sim.resources().sandboxes).toEqual([]);
  });

  it("still ends with its own lifetime when the expiry call and the read-back fail once", async () => {
    const { sim, client } = await connected({ createSetsExpiry: false });
    sim.inject({ kind: "refuse", status: 429, action: "renew" });
    sim.inject({ kind: "refuse", status: 500, operation: "GetVm" });
    await client.sandboxes.create({ lifecycle: { lifetimeSeconds: 5000 } });
    await sim.clock.advance(4000);
    expect(sim.resources().sandboxes).toHaveLength(1);
    await sim.clock.advance(1001);
    expect(sim.resources().sandboxes).toEqual([]);
  });
});
