import { Beachside } from "beachside";
import { startDaytonaSimulator } from "beachside/simulators";
import { expect, test } from "vitest";
import { attemptsOf, evaluate } from "./evaluate.js";

const TASKS = 200;
/** One start in so many fails, and one reply in so many is lost. */
const ONE_IN = 20;
/** `map` gives an attempt five starts, so no more than four failures may be able to meet one. */
const BATCH = 4 * ONE_IN;

test(
  "grades each attempt once and leaves nothing, although replies are lost and starts fail",
  { timeout: 600_000 },
  async () => {
    await using sim = await startDaytonaSimulator();
    await using client = await Beachside.connect(sim.adapter());
    sim.inject({
      kind: "drop-after",
      times: Infinity,
      when: ({ sequence }) => sequence % ONE_IN === ONE_IN - 1,
    });
    const commands = new Set<string>();
    client.on("transition", ({ operation, id }) => operation === "exec" && commands.add(id));

    const attempts = attemptsOf(TASKS);
    let graded = 0;
    async function* withFailingStarts() {
      for (const attempt of attempts) {
        if (attempt.id % BATCH === 0)
          await expect.poll(() => graded, { timeout: 500_000 }).toBe(attempt.id);
        if (attempt.id % ONE_IN === 0) sim.failNext("start");
        yield attempt;
      }
    }
    const grades = await evaluate(client, withFailingStarts(), (count) => (graded = count));
    expect(grades).toEqual(new Map(attempts.map(({ id }) => [id, id % 4 !== 0])));
    // One more claimed the build.
    expect(commands.size).toBe(TASKS + 1);
    const made = (action: string) =>
      sim.effects.filter((effect) => effect.action === action).length;
    expect(made("create")).toBe(1 + TASKS + TASKS / ONE_IN);
    expect(sim.requests.filter(({ fault }) => fault).length).toBeGreaterThan(TASKS / 10);
    expect(sim.resources()).toMatchObject({ sandboxes: [], snapshots: [{}] });

    await evaluate(client, attemptsOf(1), () => {});
    expect(made("capture")).toBe(1);
  },
);
