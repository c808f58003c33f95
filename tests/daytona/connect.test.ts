import { Beachside, Image } from "beachside";
import { daytona, daytonaAdapter } from "beachside/daytona";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { user } from "../cli/support.js";
import { behindProxy } from "../support/proxy.js";
import { connected, simulate } from "./support.js";

test("the introductory example runs and leaves nothing behind", async () => {
  const { sim } = await simulate();
  vi.stubEnv("DAYTONA_API_KEY", sim.apiKey);
  onTestFinished(() => void vi.unstubAllEnvs());

  const client = await Beachside.connect({
    adapter: daytonaAdapter,
    credentials: { apiKey: process.env.DAYTONA_API_KEY! },
    config: {
      target: "us",
      environment: Image.prepared("daytona-small"),
      lifecycle: { lifetimeSeconds: 600 },
      network: "daytona-default",
      endpoint: sim.url,
    },
  });

  try {
    const box = await client.sandboxes.create();
    try {
      await box.exec(["/bin/sh", "-c", "printf ready"]);
    } finally {
      await box.destroy();
    }
  } finally {
    await client.close();
  }

  expect(sim.effects.map(({ action }) => action)).toEqual(["create", "destroy"]);
  expect(sim.resources().sandboxes).toEqual([]);
});

describe("settings", () => {
  test.each([
    [{ apiKey: undefined }, "environment variable"],
    [{ target: undefined }, "target: expected a Daytona region"],
    [{ networkPolicy: "blocked" }, "networkPolicy"],
    [{ network: "open" }, "daytona-default"],
    [{ lifecycle: { lifetimeSeconds: 300, keepSeconds: 600 } }, "keepSeconds, not both"],
    [{ ephemeral: true, lifecycle: { keepSeconds: 600 } }, "keepSeconds, not both"],
    [{ image: "a", environment: "b" }, "image or environment, not both"],
    [{ lifecycle: { idleSeconds: 86_401 } }, "86400"],
    [{ endpoint: "ftp://127.0.0.1/api" }, "https://"],
    [{ region: "us" }, "region"],
  ])("%j is refused before any request", async (config, message) => {
    const { sim, refuses } = await simulate();
    const setup = daytona({ apiKey: "key", target: "us", endpoint: sim.url, ...(config as {}) });
    await refuses(() => Beachside.connect(setup), "INVALID_ARGUMENT", message);
    expect(sim.requests).toEqual([]);
  });

  test("public previews are refused before any request", async () => {
    const { sim, connect, refuses } = await simulate();
    await refuses(() => connect({ preview: { access: "public" } }), "UNSUPPORTED", "every port");
    expect(sim.requests).toEqual([]);
  });

  test("white space around a key or a region is dropped", async () => {
    const { sim, connect } = await simulate({ organizationId: "acme" });
    const client = await connect({ apiKey: `${sim.apiKey}\r\n`, target: " eu " });
    expect((await client.sandboxes.create()).reference.scope).toEqual({
      organization: "acme",
      region: "eu",
      network: "daytona-default",
    });
  });
});

describe("connecting", () => {
  test("reports a wrong key without repeating it", async () => {
    const { connect, refuses } = await simulate();
    const error = await refuses(() => connect({ apiKey: "dtn_wrong" }), "UNAUTHENTICATED", "401");
    expect(error.message).not.toContain("dtn_wrong");
  });

  test("names the regions on offer when the target is not one", async () => {
    const { connect, refuses } = await simulate();
    await refuses(() => connect({ target: "mars" }), "INVALID_ARGUMENT", /"mars".*us, eu/);
  });

  test("fails when the server does not name the key's organization", async () => {
    const { connect, refuses } = await simulate({ keyNamesOrganization: false });
    await refuses(() => connect(), "UNSUPPORTED", "which organization");
  });

  test("works where the only way out is HTTPS_PROXY", async () => {
    const { sim } = await simulate();
    const { endpoint, env } = await behindProxy(sim.url);
    sim.configure({ toolboxProxyUrl: new URL("/toolbox", endpoint).href });
    const me = user({ ...env, DAYTONA_API_KEY: sim.apiKey });
    const ran = await me.run("run", "-p", "daytona", "--endpoint", endpoint, "echo", "through");
    expect(ran).toMatchObject({ code: 0, stdout: "through\n" });
    expect(sim.resources().sandboxes).toEqual([]);
  });

  test("rides out a brief outage", async () => {
    const { sim, connect } = await simulate();
    sim.inject({ kind: "refuse", status: 503, operation: "GET /regions", times: 2 });
    expect((await (await connect()).capabilities()).provider).toBe("daytona");
  });
});

describe("a reference", () => {
  test("works with a rotated key", async () => {
    const { sim, client, connect } = await connected();
    const box = await client.sandboxes.create();
    const rotated = await connect({ apiKey: sim.issueKey() });
    expect((await rotated.sandboxes.get(box.reference)).state).toBe("running");
  });

  test.each([{ target: "eu" }, { network: "internet" }] as const)(
    "is out of reach of a connection with %j",
    async (config) => {
      const { client, connect, refuses } = await connected({}, { listLagMs: 0 });
      const { reference } = await client.sandboxes.create();
      const { sandboxes } = await connect(config);
      const theirs = await sandboxes.create();
      await refuses(() => sandboxes.get(reference), "INVALID_ARGUMENT", /scope/);
      const edited = { ...theirs.reference, id: reference.id };
      await refuses(() => sandboxes.get(edited), "NOT_FOUND", reference.id);
      expect((await sandboxes.list()).items.map(({ id }) => id)).toEqual([theirs.id]);
    },
  );

  test("is out of reach of another organization", async () => {
    const { client } = await connected();
    const { reference } = await client.sandboxes.create();
    const other = await connected();
    await other.refuses(() => other.client.sandboxes.get(reference), "INVALID_ARGUMENT", /scope/);
  });
});

describe("the network policy", () => {
  test.each([
    ["daytona-default", undefined],
    ["internet", false],
    ["blocked", true],
  ] as const)("%s sends networkBlockAll: %s", async (network, flag) => {
    const { client, sent } = await connected({ network });
    await client.sandboxes.create();
    expect(sent("POST /sandbox").map((body) => body.networkBlockAll)).toEqual([flag]);
  });

  describe.each(["internet", "blocked"] as const)("%s", (network) => {
    test.each([
      [{ limitedEgress: true }, "below Tier 3"],
      [{ organizationStatus: 401 }, "does not let this key read"],
      [{ organizationStatus: 403 }, "does not let this key read"],
    ] as const)("never falls back under %j, but still reopens", async (switches, message) => {
      const { sim, client, connect, refuses } = await connected({ network });
      const { reference } = await client.sandboxes.create();
      sim.configure(switches);
      const { sandboxes } = await connect({ network });
      await refuses(() => sandboxes.create(), "UNAVAILABLE", message);
      expect(await sandboxes.checkCreate()).toMatchObject({ status: "unavailable" });
      expect((await sandboxes.get(reference)).state).toBe("running");
    });
  });

  test("daytona-default does not depend on reading the organization", async () => {
    const { client, sent } = await connected({}, { organizationStatus: 401, limitedEgress: true });
    await client.sandboxes.create();
    expect(sent("GET /organizations/:id")).toEqual([]);
  });

  test("of a call must be the connection's", async () => {
    const { client, refuses } = await connected();
    const create = () => client.sandboxes.create({ network: "blocked" });
    await refuses(create, "UNSUPPORTED", "another connection");
  });
});
