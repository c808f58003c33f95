import fc from "fast-check";
import { beforeAll, test } from "vitest";
import { histories, SEED } from "./histories.js";
import { STORIES } from "./stories/index.js";
import { useVirtualClock } from "./stories/story.js";

beforeAll(useVirtualClock);

test.for(STORIES)("the %s keeps its promises through random histories", async ([, story]) => {
  const isJudgedSound = (events: string[]) => story.play(events).then(() => true);
  await fc.assert(fc.asyncProperty(histories(story), isJudgedSound), {
    seed: SEED,
    numRuns: Number(process.env.RUNS ?? 60),
    includeErrorInReport: true,
  });
});
