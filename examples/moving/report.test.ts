import { Beachside } from "beachside";
import { startDaytonaSimulator, startE2bSimulator } from "beachside/simulators";
import { expect, test } from "vitest";
import { report } from "./report.js";

test.for([
  ["E2B", startE2bSimulator],
  ["Daytona", startDaytonaSimulator],
] as const)("the moved job gives the same report on %s, and leaves nothing", async ([, start]) => {
  await using simulator = await start();
  await using client = await Beachside.connect(simulator.adapter());

  const expected = { exitCode: 3, stderr: "job 7\n", sorted: "ada\nbob\n" };
  expect(await report(client, "bob\nada\n")).toEqual(expected);
  expect(simulator.resources().sandboxes).toEqual([]);
});
