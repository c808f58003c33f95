// Kills a real client process at each checkpoint and each mutating request, then recovers in another.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Beachside, type BeachsideClient, type RecoveryReference } from "beachside";
import type { Simulator, SimulatorAction, SimulatorRequest } from "beachside/simulators";
import { build } from "esbuild";
import fc from "fast-check";
import PQueue from "p-queue";
import { describe, expect, test } from "vitest";
import { tempRoot } from "../support/local.js";
import { startSimulator } from "../support/providers.js";
import { counter } from "./counts.js";
import { type CallName, CALLS } from "./crash/calls.js";
import type { Account, Crash, Recovery, Report } from "./crash/child.js";
import { noCommandTwice, noSecrets, nothingLost, nothingTwice } from "./invariants.js";
import { marksIn } from "./mutations.js";
import { IS_FULL_RUN, SEED, type Target, TARGETS } from "./targets.js";
import { withoutChannels } from "../support/channels.js";

withoutChannels();

const CHILD = join(tempRoot(), "child.mjs");
await build({
  entryPoints: [join(import.meta.dirname, "crash/child.ts")],
  outfile: CHILD,
  bundle: true,
  platform: "node",
  target: "node20",
  format: "esm",
  banner: {
    js: `const require = process.getBuiltinModule("module").createRequire(import.meta.url);`,
  },
});

/** The change at the provider that shows that a stage's request went. */
const STAGES: Record<string, SimulatorAction> = {
  create: "create",
  stop: "suspend",
  capture: "capture",
  restart: "resume",
};
const ONCE_EACH = { create: 1, renew: 1, suspend: 1, capture: 1, resume: 1, other: 1 };

/** A checkpoint, or the number of a mutating request whose reply the client dies waiting for. */
type Moment = NonNullable<Crash["dies"]> | { readonly request: number };

const mutates = ({ action }: SimulatorRequest) => !["read", "list", "other"].includes(action);

async function arrange(simulator: Simulator, witness: BeachsideClient, call: CallName) {
  // With a lease, its extensions would come between the requests that are counted.
  const lifecycle = { lifetimeSeconds: 3600 };
  const box = call === "create" ? undefined : await witness.sandboxes.create({ lifecycle });
  const snapshot = call === "restore" ? (await box!.snapshot()).snapshot : undefined;
  await simulator.clock.advance(5);
  simulator.clearRecords();
  const marks = async () => (call === "exec" ? marksIn(box!) : []);
  return { box, snapshot, subject: (snapshot ?? box)?.reference, marks };
}

async function momentsOf({ cloud, config }: Target, call: CallName): Promise<Moment[]> {
  await using simulator = await startSimulator(cloud);
  let checkpoints = 0;
  const onReference = () => (checkpoints += 1);
  await using client = await Beachside.connect(simulator.adapter(config), { onReference });
  const { subject } = await arrange(simulator, client, call);
  checkpoints = 0;
  await CALLS[call](client, subject);
  return [
    ...Array.from({ length: checkpoints }, (_, index) => index + 1).flatMap((checkpoint) =>
      (["at", "after"] as const).map((when) => ({ checkpoint, when })),
    ),
    ...simulator.requests.filter(mutates).map((_, index) => ({ request: index + 1 })),
  ];
}

function start(account: Account, job: Crash | Recovery) {
  const child = spawn(process.execPath, [CHILD, JSON.stringify([account, job])], {
    env: {},
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = Promise.all([text(child.stdout), once(child, "exit")]).then(
    ([out, [, signal]]) => ({
      signal,
      lines: out.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : [])),
    }),
  );
  return { kill: () => child.kill("SIGKILL"), ended };
}

async function crashAndRecover(target: Target, call: CallName, moment: Moment) {
  const { cloud } = target;
  await using simulator = await startSimulator(cloud);
  const setup = simulator.adapter(target.config);
  const account = {
    cloud,
    credentials: { ...(setup.credentials as object) },
    config: setup.config,
  };
  await using witness = await Beachside.connect(setup);
  const { box, snapshot, subject, marks } = await arrange(simulator, witness, call);

  const victim = start(account, { call, subject, dies: "when" in moment ? moment : undefined });
  let requests = 0;
  const when = (request: SimulatorRequest) =>
    "request" in moment && mutates(request) && ++requests === moment.request;
  simulator.inject({ kind: "hang", stage: "after", when });
  // Not on arrival: the body may still be on its way, and the request would then come to nothing.
  const isUnanswered = () => simulator.requests.some((it) => it.fault && it.status !== undefined);
  const watch = setInterval(() => isUnanswered() && victim.kill(), 10);
  const { signal, lines: saved } = await victim.ended.finally(() => clearInterval(watch));
  expect(signal).toBe("SIGKILL");
  simulator.heal();

  if (call === "snapshot" && saved.length === 0) {
    // Before its first checkpoint, a snapshot only asks the guest to drop delivered output.
    const asked = simulator.requests.filter(mutates).map(({ action }) => action);
    expect([asked, simulator.effects]).toEqual([["exec"], []]);
    return "not begun";
  }
  const reference: RecoveryReference = saved.at(-1);
  const happened = (action?: SimulatorAction) => simulator.effects.some((e) => e.action === action);
  const diedBeforeSending =
    "when" in moment &&
    moment.when === "at" &&
    reference.sent &&
    // A sandbox's set-up is safe to repeat, so recovery finishes it.
    reference.stage !== "set-up" &&
    !(call === "exec" ? (await marks()).length > 0 : happened(STAGES[reference.stage]));
  const reconcileSeconds = diedBeforeSending && call !== "exec" ? 0.2 : 30;
  const [report]: Report[] = (await start(account, { reference, reconcileSeconds }).ended).lines;

  const held = simulator.resources();
  expect([
    ...nothingTwice(simulator.effects, ONCE_EACH),
    ...noCommandTwice(await marks()),
    ...nothingLost(held, [box, snapshot, report, ...Object.values(report?.error?.outcome ?? {})]),
    ...noSecrets([simulator.apiKey], [...saved, report]),
  ]).toEqual([]);
  if (diedBeforeSending && call === "exec") {
    expect([report?.error?.effect, await marks()]).toEqual(["none", []]);
    return "barred";
  }
  if (diedBeforeSending) {
    // The reference says that the request may have gone. Only a guest's claim can prove otherwise.
    expect(report?.error).toMatchObject({ code: "OUTCOME_UNKNOWN" });
    return "never sent";
  }
  expect(report?.error).toBeUndefined();
  if (call === "exec") expect(report).toEqual({ stdout: [0x6f, 0x75, 0x74, 0xff] });
  else expect(happened(call === "snapshot" ? "capture" : "create")).toBe(true);
  expect(held.sandboxes.filter(({ phase }) => phase !== "running")).toEqual([]);
  return "recovered";
}

const crashes = new PQueue({ concurrency: 4 });
const count = counter();

// A VM's capture has fewer steps than a container's, and its other calls are the same.
describe.concurrent.for(IS_FULL_RUN ? TARGETS : TARGETS.filter(({ config }) => !config.image))(
  "$name",
  { timeout: 1_800_000 },
  (target) => {
    for (const [index, call] of (Object.keys(CALLS) as CallName[]).entries()) {
      test(`a client killed during ${call} loses nothing and repeats nothing`, async () => {
        const all = await momentsOf(target, call);
        const sample = fc.sample(fc.constantFrom(...all), { seed: SEED + index, numRuns: 1 });
        if (call === "exec") sample.push({ checkpoint: 1, when: "at" });
        // It once failed: only a restore on boxd has a set-up of several requests.
        if (target.cloud === "boxd" && call === "restore") sample.push({ request: 2 });
        if (target.cloud === "boat" && call === "snapshot") sample.push({ request: 1 });
        const failures = (IS_FULL_RUN ? all : sample).map((moment) =>
          crashes
            .add(() => crashAndRecover(target, call, moment))
            .then((ending) => {
              count(target, ending);
              return [];
            })
            .catch((error) => [
              `${JSON.stringify(moment)}: ${error} ${JSON.stringify(error.actual)}`,
            ]),
        );
        expect((await Promise.all(failures)).flat()).toEqual([]);
      });
    }
  },
);
