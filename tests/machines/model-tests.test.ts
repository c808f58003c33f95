import { Beachside } from "beachside";
import { boxdAdapter } from "beachside/boxd";
import { daytonaAdapter } from "beachside/daytona";
import { e2bAdapter } from "beachside/e2b";
import { modelTests } from "beachside/machines";
import { expect, test } from "vitest";
import { type CloudName, startSimulator } from "../support/providers.js";

async function world(name: CloudName) {
  const simulator = await startSimulator(name, { guests: "none" });
  return { simulator, client: await Beachside.connect(simulator.adapter()) };
}

// The example in examples/model-tests takes them on Boat.
test.concurrent.for([
  ["daytona", daytonaAdapter, "archived"],
  ["boxd", boxdAdapter, "paused"],
] as const)(
  "every path can be taken on %s, and they pass through its states",
  async ([name, adapter, resting], { expect }) => {
    const seen = new Set<string>();
    const tests = modelTests({
      adapter,
      connect: () => world(name),
      on: (_, { to }) => seen.add(to),
    });
    await Promise.all(tests.map(({ run }) => run()));
    const passing = ["creating", "suspending", "resuming", "capturing", "deleting"];
    const settled = ["running", resting, "failed", "deleted", "outcome-unknown"];
    expect([...seen]).toEqual(expect.arrayContaining([...passing, ...settled]));
  },
);

test("a provider with no failed state has no path on from a failure", async () => {
  const tests = modelTests({ adapter: e2bAdapter, connect: () => world("e2b"), on: {} });
  await Promise.all(tests.map(({ run }) => run()));
  expect(tests.map(({ name }) => name)).toContain("create, fail from outside");
});

test("an assertion that could never run, or another provider's adapter, is refused", async () => {
  const connect = () => world("boat");
  expect(() => modelTests({ adapter: e2bAdapter, connect, on: { archived() {} } })).toThrow(
    "never archived on these paths",
  );
  const [first] = modelTests({ adapter: e2bAdapter, connect, on: {} });
  await expect(first!.run()).rejects.toThrow("adapter is e2b's, but the client is on boat");
});

test("an assertion that rejects later fails its path, and names the state", async () => {
  const late = () => new Promise((_, reject) => setImmediate(reject, new Error("too late")));
  const [first] = modelTests({ connect: () => world("boat"), on: { creating: late } });
  await expect(first!.run()).rejects.toThrow("In creating: too late");
});

test("a client on another simulator, or a state that does not exist, is named", async () => {
  const { simulator, client } = await world("boat");
  await using _elsewhere = simulator;
  const connect = async () => ({
    simulator: await startSimulator("boat", { guests: "none" }),
    client,
  });
  const lost = modelTests({ connect, on: {} }).find(({ name }) => name === "create (lost)");
  await expect(lost!.run()).rejects.toThrow("connected to that simulator");
  expect(() => modelTests({ connect, on: { stopped() {} } as never })).toThrow(
    /Invalid modelTests.*stopped/,
  );
});
