import { expect, test } from "vitest";
import { connected } from "./support.js";

const FIELDS = ["networkBlockAll", "networkAllowList", "domainAllowList"];

test("an allow list becomes the one field that Daytona takes for it", async () => {
  const { client, sent } = await connected({ network: "blocked" });
  for (const allow of [
    [" PyPI.org. ", "*.bücher.example", "pypi.org"],
    ["10.1.0.0/16", "192.0.2.7"],
    ["internet", "pypi.org"],
    [],
  ])
    await client.sandboxes.create({ network: { allow } });
  const fields = sent("POST /sandbox").map((body) =>
    Object.entries(body).filter(([name]) => FIELDS.includes(name)),
  );
  expect(fields).toEqual([
    [["domainAllowList", "*.xn--bcher-kva.example,pypi.org"]],
    [["networkAllowList", "10.1.0.0/16,192.0.2.7/32"]],
    [["networkBlockAll", false]],
    [["networkBlockAll", true]],
  ]);
});

test("a list that is malformed, or that Daytona cannot hold, is refused", async () => {
  const { client, refuses } = await connected();
  const create = (allow: string[]) => () => client.sandboxes.create({ network: { allow } });
  for (const entry of [
    "https://pypi.org",
    "pypi.org:443",
    "a,b.org",
    "*",
    "10.1.0/16",
    "10.1",
    "10.0.0.0/33",
    "",
  ])
    await refuses(create(["pypi.org", entry]), "INVALID_ARGUMENT", /allow\.1: .*no scheme/);
  await refuses(create(["pypi.org", "10.1.0.0/16"]), "UNSUPPORTED", "not both");
  await refuses(create(["2001:db8::/32"]), "UNSUPPORTED", "IPv6");
  const eleven = Array.from({ length: 11 }, (_, index) => `10.${index}.0.0/16`);
  await refuses(create(eleven), "UNSUPPORTED", "at most 10");
});

test.each([
  [{ limitedEgress: true }, "UNAVAILABLE", "below Tier 3"],
  [{ organizationStatus: 401 }, "UNAVAILABLE", "does not let this key read"],
  [{ server: "older", organizationStatus: 200 }, "UNSUPPORTED", "ignore them"],
] as const)(
  "a list is refused under %j, where it would have no force",
  async (switches, code, message) => {
    const { client, refuses, sent } = await connected({}, switches);
    const create = () => client.sandboxes.create({ network: { allow: ["pypi.org"] } });
    await refuses(create, code, message);
    await refuses(create, code, message);
    expect(sent("GET /organizations/:id")).toHaveLength(1);
  },
);
