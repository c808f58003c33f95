// Run with: npx vitest run examples/model-tests
import { Beachside, type TransitionEvent } from "beachside";
import { boatAdapter } from "beachside/boat";
import { type ModelTest, modelTests } from "beachside/machines";
import { startBoatSimulator } from "beachside/simulators";
import { expect, test } from "vitest";
import { type Status, Workspaces } from "./workspaces.js";

type Listener = (event: TransitionEvent) => void;

function testsOf(listenerOf: (store: Workspaces) => Listener): ModelTest[] {
  const shows =
    (status: Status, billable: number) =>
    ({ store }: { store: Workspaces }, { id }: TransitionEvent) => {
      expect([...store.statuses]).toEqual([[id, status]]);
      expect(store.billable).toBe(billable);
    };
  return modelTests({
    adapter: boatAdapter,
    async connect() {
      const simulator = await startBoatSimulator({ guests: "none" });
      const client = await Beachside.connect(simulator.adapter());
      const store = new Workspaces();
      client.on("transition", listenerOf(store));
      return { simulator, client, store };
    },
    on: {
      creating: shows("busy", 1),
      running: shows("ready", 1),
      suspending: shows("busy", 1),
      archived: shows("asleep", 0),
      failed: shows("broken", 1),
      "outcome-unknown": shows("checking", 1),
      deleted: ({ store }) => expect(store.statuses.size).toBe(0),
    },
  });
}

for (const { name, run } of testsOf((store) => store.follow)) test.concurrent(name, run);

test("a store that believes every suspend will work is caught, on the path where one is refused", async () => {
  const planted = (store: Workspaces): Listener => {
    // The bug: it takes a return to `running` for news only after a start.
    const isStale = ({ from, to }: TransitionEvent) => from === "suspending" && to === "running";
    return (event) => !isStale(event) && store.follow(event);
  };
  const paths = new Map(testsOf(planted).map(({ name, run }) => [name, run]));
  await paths.get("create, suspend")!();
  await expect(paths.get("create, suspend (refused)")!()).rejects.toThrow(/^In running: /);
});
