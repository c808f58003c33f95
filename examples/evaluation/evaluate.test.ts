import { Beachside } from "beachside";
import { startDaytonaSimulator } from "beachside/simulators";
import { expect, test } from "vitest";
import { attemptsOf, evaluate } from "./evaluate.js";

const TASKS = Number(process.env.TASKS ?? 40);

test(
  "grades each attempt once and leaves nothing, although replies are lost and starts fail",
  { timeout: 600_000 },
  async () => {
    await using sim = await startDaytonaSimulator();
    await using client = await Beachside.connect(sim.adapter());
    let creates = 0;
    sim.inject({
      kind: "drop-after",
      times: Infinity,
      when({ action, sequence }) {
        if (action === "create" && ++creates % 20 === 10) sim.failNext("start");
        return sequence % 20 === 19;
      },
    });
    const commands = new Set<string>();
    client.on("transition", ({ operation, id }) => operation === "exec" && commands.add(id));

    const attempts = attemptsOf(TASKS);
    const grades = await evaluate(client, attempts, () => {});
    expect(grades).toEqual(new Map(attempts.map(({ id }) => [id, id % 4 !== 0])));
    // One more claimed the build.
    expect(commands.size).toBe(TASKS + 1);
    const made = (action: string) =>
      sim.effects.filter((effect) => effect.action === action).length;
    expect(made("create")).toBeGreaterThan(TASKS + 1);
    expect(sim.requests.filter(({ fault }) => fault).length).toBeGreaterThan(TASKS / 10);
    expect(sim.resources()).toMatchObject({ sandboxes: [], snapshots: [{}] });

    await evaluate(client, attemptsOf(1), () => {});
    expect(made("capture")).toBe(1);
  },
);
