// One process of an application. It says "ready", does its job once told to, and prints the result.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside, type BeachsideError, type ConnectOptions, type CreateInput } from "beachside";
import { boatAdapter } from "beachside/boat";
import { boxdAdapter } from "beachside/boxd";
import { e2bAdapter } from "beachside/e2b";
import { daytonaAdapter } from "beachside/daytona";
import { localAdapter } from "beachside/local";

const ADAPTERS = [daytonaAdapter, boatAdapter, boxdAdapter, e2bAdapter, localAdapter];

export interface Order {
  readonly job: keyof typeof JOBS;
  readonly count?: number;
  readonly input?: CreateInput;
  readonly options?: ConnectOptions;
}

const [{ provider, ...settings }, { job, count = 1, input, options }]: [
  { provider: string },
  Order,
] = JSON.parse(process.argv[2]!);
const adapter = ADAPTERS.find(({ name }) => name === provider)!;
const client = await Beachside.connect({ adapter, ...settings }, options);
const { sandboxes } = client;

const repeat = (call: (index: number) => Promise<{ id: string }>) =>
  Array.from({ length: count }, (_, index) =>
    call(index).then(
      ({ id }) => id,
      ({ code, message }: BeachsideError) => `${code}: ${message}`,
    ),
  );

const JOBS = {
  getOrCreate: () => Promise.all(repeat(() => sandboxes.getOrCreate("user-1", input))),
  /** Never closes its client. */
  create: () => Promise.all(repeat(() => sandboxes.create(input))),
  /** Lives until it is killed. */
  launch() {
    void sleep(3_600_000);
    return Promise.all(repeat(() => sandboxes.create(input)));
  },
  /** Closes as soon as one create has ended. */
  async closeEarly() {
    const creates = repeat(() => sandboxes.create(input));
    await Promise.race(creates);
    await client.close();
    return Promise.all(creates);
  },
  async reap() {
    const results = await sandboxes.reap({ labels: input?.labels ?? {} });
    return results.map(({ id, error }) => error?.message ?? id);
  },
};

console.log("ready");
await once(process.stdin.resume(), "end");
console.log(JSON.stringify(await JOBS[job]()));
