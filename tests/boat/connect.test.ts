import { Beachside, Image, Preserve } from "beachside";
import { boat, boatAdapter } from "beachside/boat";
import { expect, test } from "vitest";
import { connected, refusal, simulate } from "./support.js";

test("the first example runs, with only its endpoint set", async () => {
  const { sim } = await simulate();
  let printed;
  const client = await Beachside.connect({
    adapter: boatAdapter,
    credentials: { apiKey: sim.apiKey },
    config: { network: "internet", endpoint: sim.url },
  });
  try {
    const box = await client.sandboxes.create();
    try {
      printed = (await box.exec(["/bin/sh", "-c", "printf ready"])).stdoutText();
    } finally {
      await box.destroy();
    }
  } finally {
    await client.close();
  }
  expect(printed).toBe("ready");
  expect(sim.resources().sandboxes).toEqual([]);
});

test.for([
  [{ network: undefined }, "INVALID_ARGUMENT", /network: set it to "internet"/],
  [{ network: "blocked" }, "UNSUPPORTED", /cannot restrict/],
  [{ image: Image.oci("python:3.12") }, "UNSUPPORTED", /OCI/],
  [{ snapshots: { preserve: Preserve.FILESYSTEM_AND_MEMORY } }, "UNSUPPORTED", /only the disk/],
  [
    { lifecycle: { suspension: { preserve: Preserve.FILESYSTEM_AND_MEMORY } } },
    "UNSUPPORTED",
    /only the disk/,
  ],
  [{ lifecycle: { lifetimeSeconds: 59 } }, "INVALID_ARGUMENT", /60 seconds to 30 days/],
  [{ lifecycle: { lifetimeSeconds: 2_592_001 } }, "INVALID_ARGUMENT", /60 seconds to 30 days/],
  [{ resources: { vcpus: 17 } }, "UNSUPPORTED", /largest size/],
  [{ machine: "large" }, "INVALID_ARGUMENT", /machine/],
  [{ region: "us" }, "INVALID_ARGUMENT", /region/],
  [{ apiKey: undefined }, "INVALID_ARGUMENT", /environment variable/],
] as const)("connecting with %j is refused before any request", async ([config, code, message]) => {
  const { sim, connect } = await simulate();
  await refusal(connect(config as never), code, message);
  expect(sim.requests).toEqual([]);
});

test("a key pasted with a line ending works, and a wrong one is named but not shown", async () => {
  const { sim, connect } = await simulate();
  const pasted = boat({ apiKey: `${sim.apiKey}\r\n`, network: "internet", endpoint: sim.url });
  await (await Beachside.connect(pasted)).close();
  const error = await refusal(connect({ apiKey: "boat_wrong" }), "UNAUTHENTICATED", /Check apiKey/);
  expect(error.message).not.toContain("boat_wrong");
});

test("a key for which Boat names no account cannot connect", async () => {
  const { connect } = await simulate({ accountId: null });
  await refusal(connect(), "UNAVAILABLE", /named no account/);
});

test("other members' sandboxes are neither listed nor reopened", async () => {
  const { sim, client } = await connected({ organization: true, accountId: "usr_me" });
  const mine = await client.sandboxes.create();
  const theirs = [sim.createForColleague("shared"), sim.createForColleague("private")];
  const fromDashboard = await sim.outside.create();

  expect(mine.reference.scope).toEqual({ account: "usr_me" });
  const listed = [];
  let cursor;
  do {
    const page = await client.sandboxes.list({ limit: 1, cursor });
    listed.push(...page.items.map(({ id }) => id));
    cursor = page.nextCursor;
  } while (cursor);
  expect(listed.sort()).toEqual([mine.id, fromDashboard].sort());
  for (const id of [...theirs, ".."])
    await refusal(client.sandboxes.get({ ...mine.reference, id }), "NOT_FOUND", /does not exist/);
});
