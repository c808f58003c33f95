// A long-lived Beachside client's process, which finishes operations and keeps none of them.
import assert from "node:assert/strict";
import { Beachside, type BeachsideClient } from "beachside";
import { daytona } from "beachside/daytona";
import { type Account, IMAGE, REGION } from "./contenders/contender.js";
import { codeBytes, heap } from "./heap.js";
import { serve } from "./remote.js";

const LANES = 100;
const RENEWALS_PER_LIFE = 45;

let client: BeachsideClient;
let finished = 0;

/** Commands need a real guest, and so are slow. One lane runs them, in place of renewals. */
async function live(runsCommands: boolean): Promise<void> {
  const box = await client.sandboxes.create();
  for (let step = 0; step < RENEWALS_PER_LIFE; step += 1) {
    if (runsCommands) assert.equal((await box.exec(["echo", "hi"])).stdoutText(), "hi\n");
    else await box.renew({ forSeconds: 900 });
  }
  await box.destroy();
  finished += RENEWALS_PER_LIFE + 2;
}

const functions = {
  async connect({ url, apiKey }: Account): Promise<void> {
    client = await Beachside.connect(
      daytona({ apiKey, endpoint: url, target: REGION, image: IMAGE }),
    );
  },

  /** Finishes at least `count` more operations, and gives how many. */
  async churn(count: number): Promise<number> {
    const before = finished;
    const lanes = Array.from({ length: LANES }, async (_, lane) => {
      while (finished - before < count) await live(lane === 0);
    });
    await Promise.all(lanes);
    return finished - before;
  },

  heapWithoutCode: async (): Promise<number> => (await heap()) - codeBytes(),
};

export type ChurnFunctions = typeof functions;
serve(functions);
process.on("disconnect", () => void client?.close());
