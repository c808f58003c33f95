// Tests the tests. A mutant "changes behaviour" if any story then observes something different.
import { createHash } from "node:crypto";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { machines } from "../src/machines/index.js";
import { casesOf, withChart } from "./charts.js";
import { histories, SEED } from "./histories.js";
import { type Mutant, mutantsOf } from "./mutants.js";
import { STORIES } from "./stories/index.js";
import { quiesce, useVirtualClock } from "./stories/story.js";

/** `MUTANTS=3/8` tries the third of eight parts, and `npm run mutants` the one part of one. */
const [PART, PARTS] = (process.env.MUTANTS ?? "1/40").split("/").map(Number) as [number, number];

/** By name, so that a change to one transition does not shift the sample of the others. */
const isSampled = ({ name }: Mutant) =>
  createHash("sha256").update(name).digest().readUInt32BE() % PARTS === PART - 1;

beforeAll(useVirtualClock);

/** Whether it breaks a rule or crashes a driver, which may also do so where no caller listens. */
async function isCaught(play: () => Promise<unknown>): Promise<boolean> {
  let hasFailed = false;
  const fail = () => (hasFailed = true);
  const runners = process.listeners("unhandledRejection");
  process.removeAllListeners("unhandledRejection").on("unhandledRejection", fail);
  await play().catch(fail);
  await quiesce();
  process.off("unhandledRejection", fail);
  for (const listener of runners) process.on("unhandledRejection", listener);
  return hasFailed;
}

test.for(STORIES)(
  "every mutant of the %s chart is reached, and caught if it changes behaviour",
  { timeout: 3_600_000 },
  async ([kind, story]) => {
    const inputs = [
      ...casesOf(kind, story),
      ...fc.sample(histories(story), { seed: SEED, numRuns: 8 }),
    ];
    const runs: { events: readonly string[]; consulted: string[]; observed: string }[] = [];
    for (const events of inputs) {
      let lines: string[] = [];
      const play = async () => (lines = await story.play(events));
      const { consulted } = await withChart(kind, machines[kind], play);
      runs.push({ events, consulted: [...consulted], observed: lines.join("\n") });
    }
    const asked = [...new Set(runs.flatMap(({ consulted }) => consulted))];
    const mutants = [...mutantsOf(machines[kind], asked)];
    const unreached = mutants.filter((mutant) => !asked.some((pair) => mutant.touches(pair)));
    expect(unreached.map(({ name }) => name)).toEqual([]);

    const tally = { caught: 0, sameBehaviour: 0, survived: [] as string[] };
    for (const mutant of mutants.filter(isSampled)) {
      // Until a chart is asked about the part that differs, a mutant is the same as the original.
      const touched = new Set(asked.filter((pair) => mutant.touches(pair)));
      let differs: string | undefined;
      const machine = mutant.build();
      const replay = async () => {
        for (const { events, consulted, observed } of runs) {
          if (!consulted.some((pair) => touched.has(pair))) continue;
          const lines = (await story.play(events)).join("\n");
          if (lines !== observed) differs ??= `${mutant.name}, on ${events.join(" ")}`;
        }
      };
      if (await isCaught(() => withChart(kind, machine, replay))) tally.caught += 1;
      else if (differs) tally.survived.push(differs);
      else tally.sameBehaviour += 1;
    }
    const { caught, sameBehaviour, survived } = tally;
    console.log(
      `${kind}: of ${mutants.length} mutants, ${caught} caught and ${sameBehaviour} behave the same`,
    );
    expect(survived).toEqual([]);
    expect(caught).toBeGreaterThan(0);
  },
);
