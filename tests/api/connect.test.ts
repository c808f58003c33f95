import { Beachside } from "beachside";
import { type AdapterSession, defineAdapter, refused } from "beachside/adapter";
import { expect, test } from "vitest";
import * as z from "zod";
import { acmeAdapter } from "../../examples/custom-adapter/adapter.js";
import { failureOf, fake } from "./support.js";

const credentials = { token: "acme_secret" };
const definition = {
  name: "probe",
  apiGeneration: "v1",
  declares: { states: {}, networks: ["blocked"] },
  credentials: z.object({ token: z.string() }),
  config: z.object({}),
};
const session = (scope: Record<string, string>, close?: () => void) =>
  ({ scope, close, defaults: { network: "blocked", lifetimeSeconds: 60 } }) as AdapterSession;

test("a definition connects with its credentials and config, and a pasted key is trimmed", async () => {
  await using client = await Beachside.connect({
    adapter: acmeAdapter,
    credentials: { token: " acme_secret\r\n" },
    config: { region: "eu" },
  });
  expect([client.provider, (await client.capabilities()).scope]).toEqual([
    "acme",
    { account: "demo", region: "eu" },
  ]);
});

test.for([
  [{ adapter: "acme" }, "adapter: expected an adapter"],
  [{ adapter: acmeAdapter }, "acme credentials: token: expected the API key"],
  [{ adapter: acmeAdapter, credentials, config: { region: "mars" } }, "acme config: region"],
  [{ adapter: acmeAdapter, credentials, reconcile: 3 }, 'Unrecognized key: "reconcile"'],
  [{ adapter: acmeAdapter, credentials, reconcileSeconds: -1 }, "reconcileSeconds"],
] as const)("a wrong setup is refused with its cause: %#", async ([setup, cause]) => {
  expect(await failureOf(Beachside.connect(setup as never))).toMatchObject({
    code: "INVALID_ARGUMENT",
    effect: "none",
    message: expect.stringContaining(cause),
  });
});

test("a key that the provider echoes stays out of the error", async () => {
  const adapter = defineAdapter({
    ...definition,
    connect: ({ credentials: { token } }) =>
      Promise.reject(refused("UNAUTHENTICATED", `Unknown token ${token}.`)),
  });
  const error = await failureOf(Beachside.connect({ adapter, credentials }));
  expect([error.code, error.message]).toEqual(["UNAUTHENTICATED", "Unknown token [redacted]."]);
  expect(error.stack).not.toContain(credentials.token);
});

test("a session that arrives after the caller gave up is closed", async () => {
  const abort = new AbortController();
  let closed = false;
  const adapter = defineAdapter({
    ...definition,
    connect: async () => (abort.abort(), session({}, () => (closed = true))),
  });
  const error = await failureOf(Beachside.connect({ adapter, credentials, signal: abort.signal }));
  expect(error).toMatchObject({ code: "WAIT_ABORTED", effect: "none" });
  await expect.poll(() => closed).toBe(true);
});

test("withPolicy validates and clones at once, and exists only where there is a policy", async () => {
  const adapter = defineAdapter({
    ...definition,
    policy: { schema: z.object({ hosts: z.array(z.string()) }), default: { hosts: ["usual"] } },
    connect: async ({ policy }) => session({ hosts: policy.hosts.join() }),
  });
  const policy = { hosts: ["mine"] };
  const strict = adapter.withPolicy(policy);
  policy.hosts.push("added later");

  await using mine = await Beachside.connect({ adapter: strict, credentials });
  await using usual = await Beachside.connect({ adapter, credentials });
  expect([
    (await mine.capabilities()).scope.hosts,
    (await usual.capabilities()).scope.hosts,
  ]).toEqual(["mine", "usual"]);
  expect(() => adapter.withPolicy({ hosts: "x" } as never)).toThrow("Invalid probe policy: hosts");
  expect(acmeAdapter).not.toHaveProperty("withPolicy");
});

test("close ends waits, destroys nothing, and refuses later calls", async () => {
  const { client, provider, intercept } = await fake();
  const box = await client.sandboxes.create();
  const arrival = intercept();
  const suspending = failureOf(box.suspend());
  await arrival;
  await client.close();
  await client.close();

  expect(await suspending).toMatchObject({
    code: "CLIENT_CLOSED",
    effect: "unknown",
    reference: { operation: "suspend" },
  });
  const calls = [client.sandboxes.create(), box.exec(["true"]), box.readFile("a"), box.inspect()];
  for (const error of await Promise.all(calls.map(failureOf)))
    expect(error).toMatchObject({ code: "CLIENT_CLOSED", effect: "none" });
  expect(provider.received).toEqual(["sandbox.create", "sandbox.suspend"]);
});

test("await using destroys a sandbox of its own, and lets go of one that may be shared", async () => {
  const { client, provider } = await fake();
  const kept = await client.sandboxes.create();
  {
    await using _own = await client.sandboxes.create();
    await using _keyed = await client.sandboxes.create({}, { idempotencyKey: "k" });
    await using _shared = await client.sandboxes.getOrCreate("user");
    await using _reopened = await client.sandboxes.get(kept.reference);
  }
  expect(provider.live("sandbox").map(({ id }) => id)).toEqual([kept.id, "sandbox-3", "sandbox-4"]);
});
