// A process that works through many tasks, each in a sandbox of its own.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside, type BeachsideClient, type SandboxHandle } from "beachside";
import { daytona } from "beachside/daytona";
import PQueue from "p-queue";
import { type Account, IMAGE, PACE, REGION } from "./contenders/contender.js";
import { bareTask } from "./floor.js";
import { codeBytes, heap } from "./heap.js";
import { serve } from "./remote.js";
import { timed } from "./timed.js";

const CONCURRENCY = 50;
/** For the heap alone: more at once, and few real guests, so that 10,000 tasks end soon. */
const LONG_RUN = { concurrency: 250, tasksPerCommand: 50 };

let account: Account;
let client: BeachsideClient;

const upTo = (count: number): number[] => Array.from({ length: count }, (_, task) => task);

async function echo(box: SandboxHandle, task: number): Promise<void> {
  assert.equal((await box.exec(`echo ${task}`)).stdoutText(), `${task}\n`);
}

const functions = {
  async connect(given: Account): Promise<void> {
    const { url: endpoint, apiKey } = (account = given);
    client = await Beachside.connect(daytona({ apiKey, endpoint, target: REGION, image: IMAGE }));
  },

  map(count: number, runs: boolean): Promise<number> {
    const run = async (): Promise<number> => {
      let done = 0;
      const results = client.sandboxes.map(upTo(count), runs ? echo : () => {}, {
        concurrency: CONCURRENCY,
      });
      for await (const { error } of results) {
        assert.ifError(error);
        done += 1;
      }
      return done;
    };
    return timed(run, (done) => assert.equal(done, count));
  },

  floor(count: number, runs: boolean): Promise<number> {
    const tasks = upTo(count).map(
      (task) => () => bareTask(account, runs ? `echo ${task}` : undefined),
    );
    const expected = upTo(count).map((task) => (runs ? `${task}\n` : ""));
    return timed(
      () => new PQueue({ concurrency: CONCURRENCY }).addAll(tasks),
      (printed) => assert.deepEqual(printed, expected),
    );
  },

  /** The heap less compiled code, inside one `map`, each time that so many tasks have ended. */
  async heapsDuringMap(stops: number[]): Promise<number[]> {
    const heaps: number[] = [];
    let [begun, done] = [0, 0];
    async function* tasks(): AsyncGenerator<number> {
      for (const stop of stops) {
        while (begun < stop) yield begun++;
        // The last destroys end after their results.
        for (let isIdle = false; !isIdle; await sleep(4 * PACE.transitionMs))
          isIdle = done === stop;
        heaps.push((await heap()) - codeBytes());
      }
    }
    const { concurrency, tasksPerCommand } = LONG_RUN;
    const work = (box: SandboxHandle, task: number): unknown =>
      task % tasksPerCommand === 0 && echo(box, task);
    for await (const { error } of client.sandboxes.map(tasks(), work, { concurrency })) {
      assert.ifError(error);
      done += 1;
    }
    return heaps;
  },
};

export type FanOutFunctions = typeof functions;
serve(functions);
process.on("disconnect", () => void client?.close());
