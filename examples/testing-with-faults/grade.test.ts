// Run with: npx vitest run examples/testing-with-faults
import { Beachside } from "beachside";
import { startDaytonaSimulator } from "beachside/simulators";
import { expect, test } from "vitest";
import { grade } from "./grade.js";

/** Prints how many times it has run in this sandbox. */
const COUNT_RUNS = "echo ran >> runs; grep -c ran runs";

test.for(["create", "exec", "destroy"] as const)(
  "a submission is graded once, and leaves nothing behind, when the reply to %s is lost",
  async (action) => {
    await using simulator = await startDaytonaSimulator();
    await using client = await Beachside.connect(simulator.adapter());
    simulator.inject({ kind: "drop-after", action });

    expect(await grade(client, COUNT_RUNS)).toEqual({ status: "passed", log: "1\n" });
    expect(simulator.requests.filter(({ fault }) => fault)).toHaveLength(1);
    expect(simulator.resources().sandboxes).toEqual([]);
  },
);

test("a rate limit is passed on, and is not held against the submission", async () => {
  await using simulator = await startDaytonaSimulator();
  await using client = await Beachside.connect(simulator.adapter());
  simulator.inject({ kind: "refuse", action: "exec", status: 429, retryAfterSeconds: 20 });

  expect(await grade(client, COUNT_RUNS)).toEqual({ status: "busy", retryAfterSeconds: 20 });
  expect(simulator.resources().sandboxes).toEqual([]);
});
