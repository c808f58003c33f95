import { beforeAll, expect, test } from "vitest";
import { machines } from "../src/machines/index.js";
import { casesOf, transitionsOf, withChart } from "./charts.js";
import { STORIES } from "./stories/index.js";
import { useVirtualClock } from "./stories/story.js";

beforeAll(useVirtualClock);

test.for(STORIES)(
  "the %s keeps its promises for every event in every state, and every transition fires",
  async ([kind, story]) => {
    const cases = casesOf(kind, story);
    const { fired } = await withChart(kind, machines[kind], async () => {
      for (const events of cases) await story.play(events);
    });
    const transitions = transitionsOf(machines[kind].root);
    expect(transitions.filter((name) => !fired.has(name))).toEqual([]);
    console.log(`${kind}: ${cases.length} cases fired all ${transitions.length} transitions`);
  },
);
