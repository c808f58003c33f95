import { Beachside, Image, Preserve } from "beachside";
import { boxd, boxdAdapter, type BoxdOptions } from "beachside/boxd";
import { afterEach, expect, it, vi } from "vitest";
import { failure, GiB, refused, simulate } from "./support.js";

afterEach(() => vi.unstubAllEnvs());

it("runs the introductory example", async () => {
  const { sim } = await simulate();
  vi.stubEnv("BOXD_API_KEY", sim.apiKey);
  const printed: string[] = [];

  const client = await Beachside.connect({
    adapter: boxdAdapter,
    credentials: { apiKey: process.env.BOXD_API_KEY! },
    config: { org: "my-org", network: "internet", endpoint: sim.url },
  });
  try {
    const box = await client.sandboxes.create();
    try {
      printed.push((await box.exec(["/bin/sh", "-c", "printf ready"])).stdoutText());
    } finally {
      await box.destroy();
    }
  } finally {
    await client.close();
  }

  expect(printed).toEqual(["ready"]);
  expect(sim.resources().sandboxes).toEqual([]);
});

it("gives the same scope to an org's id and slug, and takes a pasted key", async () => {
  const { sim, connect } = await simulate();
  const box = await (await connect()).sandboxes.create();
  const other = await Beachside.connect(
    boxd({
      apiKey: `${sim.apiKey}\r\n`,
      org: "org_1",
      network: "internet",
      endpoint: sim.url,
    }),
  );
  expect((await other.sandboxes.get(box.reference)).state).toBe("running");
  expect(box.reference.scope).toEqual({ org: "org_1", zone: "boxd.test" });
  await other.close();
});

const memoryless = { preserve: Preserve.FILESYSTEM };
it.each<[object, string, RegExp]>([
  [{ apiKey: "" }, "INVALID_ARGUMENT", /key is empty/],
  [{ org: undefined }, "INVALID_ARGUMENT", /org: expected the id or slug/],
  [{ network: undefined }, "INVALID_ARGUMENT", /network: set it to "internet"/],
  [{ network: "allowlist" }, "INVALID_ARGUMENT", /"internet" or "blocked"/],
  [{ size: 2 }, "INVALID_ARGUMENT", /size/],
  [{ resources: { memoryMiB: 32_769 } }, "UNSUPPORTED", /largest machine/],
  [{ image: Image.prepared("base") }, "UNSUPPORTED", /OCI/],
  [{ snapshots: memoryless }, "UNSUPPORTED", /keep memory/],
  [{ lifecycle: { suspension: memoryless } }, "UNSUPPORTED", /keep memory/],
  [{ preview: { ports: [] } }, "INVALID_ARGUMENT", /preview.ports/],
  [{ volumes: { sizeBytes: GiB - 1 } }, "INVALID_ARGUMENT", /1 GiB to 1 TiB/],
  [{ region: "eu" }, "INVALID_ARGUMENT", /region/],
])("refuses the setting %j before sending anything", async (config, code, message) => {
  const { sim, connect } = await simulate();
  await refused(connect(config as Partial<BoxdOptions>), code, message);
  expect(sim.requests).toEqual([]);
});

it("refuses an endpoint with a path", async () => {
  const { sim, connect } = await simulate();
  await refused(connect({ endpoint: `${sim.url}/v1` }), "INVALID_ARGUMENT", /no path/);
});

it("refuses an org that is not the key's default, even one the key belongs to", async () => {
  const { connect } = await simulate();
  await refused(connect({ org: "other-org" }), "FORBIDDEN", /Set org to "my-org"/);
  await refused(connect({ org: "Example" }), "FORBIDDEN", /default org/);
});

it("refuses a key that has no user", async () => {
  const { connect } = await simulate({ userlessKey: true });
  await refused(connect(), "UNSUPPORTED", /member's API key/);
});

it.each([false, true])(
  "names a wrong key without showing it (exchange: %s)",
  async (keyExchange) => {
    const { connect } = await simulate({ keyExchange });
    const error = await failure(connect({ apiKey: "bxd_wrong_key" }));
    expect(error).toMatchObject({ code: "UNAUTHENTICATED", effect: "none" });
    expect(error.message).not.toContain("bxd_wrong_key");
  },
);

it("works on a cluster that wants the key exchanged for a token", async () => {
  const { sim, connect } = await simulate({ keyExchange: true });
  const box = await (await connect()).sandboxes.create();
  expect((await box.exec(["echo", "in"])).stdoutText()).toBe("in\n");
  expect(sim.requests.filter(({ status }) => status === 16)).toHaveLength(1);
});

it("ignores the SDK's environment variables", async () => {
  const { sim: decoy } = await simulate();
  const { connect, sent } = await simulate();
  vi.stubEnv("BOXD_BASE_URL", decoy.url);
  vi.stubEnv("BOXD_TOKEN", decoy.apiKey);
  vi.stubEnv("BOXD_API_KEY", decoy.apiKey);
  vi.stubEnv("BOXD_REGION", "elsewhere");
  await (await connect()).sandboxes.list();
  expect([sent("ListVms").length, decoy.requests.length]).toEqual([1, 0]);
});
