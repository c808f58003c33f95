// Run with: npx tsx examples/live-states/main.ts
// Three simulated sandboxes take turns to suspend and resume until you press Ctrl-C.
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside } from "beachside";
import { startDaytonaSimulator } from "beachside/simulators";
import { serveStates } from "./server.js";

const stop = new AbortController();
process.on("SIGINT", () => stop.abort());

await using simulator = await startDaytonaSimulator({ transitionMs: 400, guests: "none" });
await using client = await Beachside.connect(simulator.adapter());
const boxes = await Promise.all([1, 2, 3].map(() => client.sandboxes.create()));
const server = await serveStates(boxes);
console.log(`Open ${server.url}`);

await Promise.all(
  boxes.map(async (box, index) => {
    while (!stop.signal.aborted) {
      await sleep(400 * (index + 1));
      await (box.state === "running" ? box.suspend() : box.resume());
    }
    await box.destroy();
  }),
);
server.close();
