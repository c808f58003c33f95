import { type BeachsideClient, BeachsideError, Image } from "beachside";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fake, throughJson } from "./support.js";

const settings = { seed: 11, numRuns: 300 };

type Json = Record<string, unknown>;

/** A true reference of every kind, and of every kind of operation. */
async function saveAll() {
  const operations: Json[] = [];
  const onReference = (reference: object) => void operations.push(throughJson(reference) as Json);
  const { client, connect, provider } = await fake({ onReference });
  provider.capturesStopped = true;
  const box = await client.sandboxes.create({ environment: Image.oci("a:1") });
  await box.exec(["true"]);
  await box.renew();
  await box.suspend();
  await box.resume();
  const { snapshot } = await box.snapshot();
  await (await snapshot.restore()).destroy();
  const build = () => client.images.build({ source: Image.oci("b:1") });
  await (await box.snapshot()).snapshot.delete();
  await (await client.volumes.create()).delete();
  await client.images.delete((await build()).reference);
  const running = (await box.processes.start({ command: ["cat"] })).reference();
  const saved = {
    sandbox: [box.reference],
    snapshot: [snapshot.reference],
    volume: [(await client.volumes.create()).reference],
    image: [(await build()).reference],
    process: [running],
    terminal: [{ ...running, kind: "terminal", format: "bytes" }],
    operation: operations,
  };
  const reader = await connect({ reconcileSeconds: 0 });
  return { saved, provider, reader, ownBox: await reader.sandboxes.get(box.reference) };
}

type Kind = keyof Awaited<ReturnType<typeof saveAll>>["saved"];
type Box = Awaited<ReturnType<typeof saveAll>>["ownBox"];

const OPENERS: Record<Kind, (client: BeachsideClient, box: Box, given: never) => Promise<unknown>> =
  {
    sandbox: (client, _, given) => client.sandboxes.get(given),
    snapshot: (client, _, given) => client.snapshots.get(given),
    volume: (client, _, given) => client.volumes.get(given),
    image: (client, _, given) => client.images.get(given),
    process: (_, box, given) => box.processes.reopen(given),
    terminal: (_, box, given) => box.terminals.reopen(given),
    operation: (client, _, given) => client.recover(given),
  };
const KINDS = Object.keys(OPENERS) as Kind[];

/** Values that pass for one type or another, or that throw when they are converted. */
const awkward = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom("", "..", "constructor", "x".repeat(5000), 0, 2, -1, 1e308, true, null),
  fc.constantFrom({ toString: 1, valueOf: 1 }, [{ toString: 1 }], JSON.parse('{"__proto__":{}}')),
);

/** Replaces, adds or drops one field, at the top or one level down. */
const edit = fc.record({
  at: fc.nat(),
  added: fc.option(fc.constantFrom("sandbox", "snapshot", "build", "live", "receipt", "fact.a")),
  value: fc.option(awkward, { nil: undefined }),
});
type Edit = typeof edit extends fc.Arbitrary<infer Value> ? Value : never;

function edited(reference: object, edits: readonly Edit[]) {
  const copy = throughJson(reference) as Json;
  const nested = Object.values(copy).filter((value) => typeof value === "object") as Json[];
  const fields = [copy, ...nested].flatMap((it) => Object.keys(it).map((key) => ({ it, key })));
  for (const { at, added, value } of edits) {
    const { it, key } = fields[at % fields.length]!;
    it[added !== null && at % 4 === 0 ? added : key] = value;
  }
  return throughJson(copy);
}

function expectRefusal(error: unknown) {
  expect(error).toBeInstanceOf(BeachsideError);
  expect(error).toMatchObject({
    code: expect.stringMatching(/^(INVALID_ARGUMENT|NOT_FOUND)$/),
    effect: "none",
  });
}

test.for(KINDS)("JSON that is no %s reference is refused", async (kind) => {
  const { saved, reader, ownBox } = await saveAll();
  const others = KINDS.filter((other) => other !== kind).map((other) => saved[other][0]);
  // A string is an id.
  const notText = awkward.filter((json) => typeof json !== "string");
  const given = fc.oneof(notText, fc.record({ version: awkward }), fc.constantFrom(...others));
  const property = fc.asyncProperty(given, async (json) => {
    const opening = OPENERS[kind](reader, ownBox, json as never);
    await expect(opening).rejects.toMatchObject({ code: "INVALID_ARGUMENT", effect: "none" });
  });
  await fc.assert(property, settings);
});

test.for(KINDS)("a damaged %s reference opens or is refused, and sends nothing", async (kind) => {
  const { saved, provider, reader, ownBox } = await saveAll();
  const open = (given: object) => OPENERS[kind](reader, ownBox, given as never);
  for (const whole of saved[kind]) await open(throughJson(whole));
  const sent = provider.received.length;
  const edits = fc.array(edit, { minLength: 1, maxLength: 2 });
  const property = fc.asyncProperty(fc.constantFrom<object>(...saved[kind]), edits, (whole, some) =>
    open(edited(whole, some)).then(() => {}, expectRefusal),
  );
  await fc.assert(property, { ...settings, numRuns: kind === "operation" ? 1500 : 300 });
  expect(provider.received).toHaveLength(sent);
});

test("observing a damaged recovery reference gives a result, null or a typed error", async () => {
  const { saved, provider, reader } = await saveAll();
  expect(new Set(saved.operation.map(({ operation }) => operation)).size).toBe(14);
  const sent = provider.received.length;
  // The provider in memory keeps no record of commands to read.
  const readable = saved.operation.filter(({ operation }) => operation !== "exec");
  const property = fc.asyncProperty(fc.constantFrom(...readable), edit, async (whole, one) => {
    await reader.operations.observe(edited(whole, [one]) as never).catch((error: unknown) => {
      expect(error).toBeInstanceOf(BeachsideError);
      expect(String(error)).not.toMatch(/unexpectedly/);
    });
  });
  await fc.assert(property, { ...settings, numRuns: 1500 });
  expect(provider.received).toHaveLength(sent);
});
