// The simulator's process.
import { startDaytonaSimulator, startE2bSimulator } from "beachside/simulators";
import { type Account, PACE } from "./contenders/contender.js";
import { serve } from "./remote.js";

const cloud = process.argv[2] === "e2b" ? "e2b" : "daytona";
const start = { daytona: startDaytonaSimulator, e2b: startE2bSimulator }[cloud];
const simulator = await start({ ...PACE, logLimit: 1 });
process.on("disconnect", () => void simulator.close());
// An interrupt reaches the whole process group. The disconnect that follows removes the guests.
process.on("SIGINT", () => {});

const functions = {
  account: (): Account => ({ cloud, url: simulator.url, apiKey: simulator.apiKey }),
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
