// What befalls the clients, other than a fault in one request.
import { setTimeout as sleep } from "node:timers/promises";
import type { DaytonaSimulator } from "beachside/simulators";
import { BUDGETS, type EventStep } from "./steps.js";
import { LIFETIME_SECONDS, picked, type World } from "./world.js";

/** The last outlasts reconcileSeconds. */
const LENGTHS_MS = [...Array(9).fill(20), ...Array(6).fill(100), 300, 300, 300, 2000, 6000];

export async function happen(world: World, { event, client, pick, strays }: EventStep) {
  const { simulator, relay, weather, counts } = world;
  const id = strays ? world.worker?.id : picked(world.sandboxes.keys(), pick);
  const needsSandbox = event === "stop" || event === "fail" || event === "remove";
  if (needsSandbox && world.phaseOf(id) === "gone") return;
  // Only Daytona's deletions can fail.
  if (event === "failed deletion" && world.cloud !== "daytona") return;
  world.noteOwners();
  counts.add("events", event);

  switch (event) {
    case "reconnect":
      return world.seat(client);
    case "failed deletion":
      return (simulator as unknown as DaytonaSimulator).failNext("delete");
    case "expire":
      for (const held of simulator.resources().sandboxes) {
        world.upsets.push(held.id);
        world.expired.add(held.id);
      }
      return simulator.clock.advance(LIFETIME_SECONDS * (0.6 + (pick % 3) / 2));
    case "silence":
      // Each pooled connection has to be found dead in turn.
      weather.badFor(2000 * BUDGETS.requestSeconds);
      return relay.silence();
    case "stall":
    case "outage": {
      const ms = LENGTHS_MS[pick % LENGTHS_MS.length];
      const end = event === "stall" ? simulator.outside.hold() : relay.outage();
      weather.badFor(ms);
      await sleep(ms);
      weather.badFor(0);
      return end();
    }
    default:
      world.upsets.push(id!);
      if (event === "fail") world.broken.add(id!);
      return simulator.outside[event](id!);
  }
}
