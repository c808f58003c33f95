// The simulator's process.
import { startDaytonaSimulator } from "beachside/simulators";
import { serve } from "./remote.js";

const simulator = await startDaytonaSimulator({ latencyMs: 20, transitionMs: 350, logLimit: 1 });
process.on("disconnect", () => void simulator.close());
// An interrupt reaches the whole process group. The disconnect that follows removes the guests.
process.on("SIGINT", () => {});

const functions = {
  account: () => ({ url: simulator.url, apiKey: simulator.apiKey }),
  requests: () => (simulator.requests.at(-1)?.sequence ?? -1) + 1,
  sandboxes: () => simulator.resources().sandboxes.length,
  async removeAll() {
    await Promise.all(
      simulator.resources().sandboxes.map(({ id }) => simulator.outside.remove(id)),
    );
  },
};

export type ProviderFunctions = typeof functions;
serve(functions);
