// Tests the tests. A mutant "changes behaviour" if any story then observes something different.
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { machines } from "../src/machines/index.js";
import { casesOf, withChart } from "./charts.js";
import { histories, SEED } from "./histories.js";
import { mutantsOf } from "./mutants.js";
import { STORIES } from "./stories/index.js";
import { useVirtualClock, Violation } from "./stories/story.js";

beforeAll(useVirtualClock);

test.for(STORIES)(
  "every mutant of the %s chart that changes behaviour is caught",
  { timeout: 900_000 },
  async ([kind, story]) => {
    const inputs = [
      ...casesOf(kind, story),
      ...fc.sample(histories(story), { seed: SEED, numRuns: 100 }),
    ];
    const runs = [];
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
      sameBehaviour: [] as string[],
      survived: [] as string[],
    };
    const requests = story.events.filter((event) => !/^seen\.|^refused$|^lost$/.test(event));
    for (const mutant of mutantsOf(machines[kind], story.events, requests)) {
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
            if (lines !== observed)
              differs ??= `${mutant.name}, on ${events.slice(0, 8).join(" ")}`;
          }
        });
        if (differs) tally.survived.push(differs);
        else tally.sameBehaviour.push(mutant.name);
      } catch (error) {
        if (!(error instanceof Violation)) throw error;
        tally.caught += 1;
      }
    }
    const { caught, neverAsked, sameBehaviour, survived } = tally;
    console.log(
      `${kind}: ${caught} mutants caught, ${sameBehaviour.length} behave the same, ${neverAsked} differ only in events that no driver sends there`,
    );
    if (process.env.VERBOSE) console.log(sameBehaviour.join("\n"));
    expect(survived).toEqual([]);
    expect(caught).toBeGreaterThan(0);
  },
);
