// Tests the tests. A mutant "changes behaviour" if any story then observes something different.
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { machines } from "../src/machines/index.js";
import { casesOf, withChart } from "./charts.js";
import { histories, SEED } from "./histories.js";
import { mutantsOf } from "./mutants.js";
import { STORIES } from "./stories/index.js";
import { useVirtualClock, Violation } from "./stories/story.js";

/** `npm run mutants` tries them all. Otherwise one in so many is, with fewer histories. */
const ONE_IN = process.env.MUTANTS === "all" ? 1 : 13;

beforeAll(useVirtualClock);

test.for(STORIES)(
  "every mutant of the %s chart that changes behaviour is caught",
  { timeout: 900_000 },
  async ([kind, story]) => {
    const inputs = [
      ...casesOf(kind, story),
      ...fc.sample(histories(story), { seed: SEED, numRuns: Math.ceil(100 / ONE_IN) }),
    ];
    const runs: { events: string[]; consulted: string[]; observed: string }[] = [];
    for (const events of inputs) {
      let lines: string[] = [];
      const play = async () => (lines = await story.play(events));
      const { consulted } = await withChart(kind, machines[kind], play);
      runs.push({ events, consulted: [...consulted], observed: lines.join("\n") });
    }
    const asked = [...new Set(runs.flatMap(({ consulted }) => consulted))];

    const tally = {
      caught: 0,
      neverAsked: 0,
      sameBehaviour: 0,
      survived: [] as string[],
    };
    const requests = story.events.filter((event) => !/^seen\.|^refused$|^lost$/.test(event));
    const mutants = [...mutantsOf(machines[kind], story.events, requests)];
    for (const mutant of mutants.filter((_, index) => (index + SEED) % ONE_IN === 0)) {
      // Until a chart is asked about the part that differs, a mutant is the same as the original.
      const touched = new Set(asked.filter((pair) => mutant.touches(pair)));
      if (touched.size === 0) {
        tally.neverAsked += 1;
        continue;
      }
      let differs: string | undefined;
      try {
        await withChart(kind, mutant.build(), async () => {
          for (const { events, consulted, observed } of runs) {
            if (!consulted.some((pair) => touched.has(pair))) continue;
            const lines = (await story.play(events)).join("\n");
            if (lines !== observed) differs ??= `${mutant.name}, on ${events.join(" ")}`;
          }
        });
        if (differs) tally.survived.push(differs);
        else tally.sameBehaviour += 1;
      } catch (error) {
        if (!(error instanceof Violation)) throw error;
        tally.caught += 1;
      }
    }
    const { caught, neverAsked, sameBehaviour, survived } = tally;
    console.log(
      `${kind}: ${caught} mutants caught, ${sameBehaviour} behave the same, ${neverAsked} differ only in events that no driver sends there`,
    );
    expect(survived).toEqual([]);
    expect(caught).toBeGreaterThan(0);
  },
);
