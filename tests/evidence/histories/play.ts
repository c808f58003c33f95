// Plays one history against a fresh simulator, and says which invariants it broke.
import { setTimeout as sleep } from "node:timers/promises";
import type { SimulatorAction } from "beachside/simulators";
import fc from "fast-check";
import { type CloudName, startSimulator } from "../../support/providers.js";
import { startRelay } from "../../support/relay.js";
import { allSettled } from "../invariants.js";
import { aftermath } from "./aftermath.js";
import { MOVES, weightsOn } from "./calls/index.js";
import { Counts } from "./counts.js";
import { happen } from "./events.js";
import { histories, type History, inOrder } from "./steps.js";
import { errorOf, Turn } from "./turn.js";
import { World } from "./world.js";

/** Several times the longest budget of any call. */
const NEVER_MS = 300_000;
const UNLISTED: SimulatorAction[] = ["exec", "upload", "download", "read", "list", "other"];

export interface Trial {
  readonly cloud: CloudName;
  readonly seed: number;
  readonly maxLength: number;
  readonly shrinkSeconds: number;
  /** Leaves out whatever depends on timing. */
  readonly orderly?: boolean;
  /** Asked before each step, with the number of calls so far. True cuts the history short. */
  readonly isEnough?: (calls: number) => boolean;
  /** The process's unhandled rejections so far. */
  readonly unhandled: readonly unknown[];
}

/** Plays the seed's history. If that breaks an invariant, `failure` has the least history that did. */
export async function tryHistory(trial: Trial) {
  const { cloud, seed, maxLength, shrinkSeconds, orderly } = trial;
  const counts = new Counts();
  let failure: string | undefined;
  let shrinkUntil = Infinity;
  const property = fc.asyncProperty(histories(weightsOn(cloud), maxLength), async (drawn) => {
    const history = orderly ? inOrder(drawn, (call) => !MOVES[call]!.isSentOnce) : drawn;
    if (performance.now() > shrinkUntil) return true;
    const found = await play(trial, history, failure ? new Counts() : counts);
    if (!found) return true;
    if (!failure) shrinkUntil = performance.now() + shrinkSeconds * 1000;
    failure = `${cloud}, seed ${seed}:\n${found}`;
    return false;
  });
  const { errorInstance } = await fc.check(property, {
    seed,
    numRuns: 1,
    unbiased: true,
    endOnFailure: shrinkSeconds === 0,
  });
  if (errorInstance && !failure)
    throw new Error(`${cloud}, seed ${seed}`, { cause: errorInstance });
  return { counts, failure };
}

async function play({ cloud, unhandled, isEnough }: Trial, history: History, counts: Counts) {
  const simulator = await startSimulator(cloud, {
    guests: "none",
    transitionMs: 2,
    ...(cloud === "boat" && { snapshotLimit: 1000 }),
  });
  const relay = await startRelay(simulator.url);
  await using world = new World(cloud, simulator, relay, history, counts);
  const rejectionsBefore = unhandled.length;
  const ended = await unlessStuck(
    world,
    act(world, isEnough).then(() => aftermath(world)),
  );
  const { calls } = world.transcript;
  const violations = [
    ...world.violations,
    ...allSettled(calls, unhandled.slice(rejectionsBefore)),
    ...(ended ? [] : ["the history never ended"]),
  ];
  counts.add("histories", cloud);
  counts.add("requests", cloud, simulator.requests.length);
  for (const { action } of simulator.effects) counts.add("effects", action);
  if (violations.length === 0) return undefined;
  const story = calls.map((call) => {
    const error = errorOf(call);
    const ending = error ? `${error.code}, effect ${error.effect}: ${error.message}` : "resolved";
    return `    ${call.name}: ${call.ending ? ending : "pending"}`;
  });
  return [...[...new Set(violations)].map((violation) => `  ${violation}`), ...story].join("\n");
}

/** False if nothing new was called for too long. A slow machine alone does not bring that about. */
async function unlessStuck({ transcript: { calls } }: World, work: Promise<void>) {
  const finished = new AbortController();
  const watch = async () => {
    for (let seen = -1; seen < calls.length;) {
      seen = calls.length;
      await sleep(NEVER_MS, undefined, { signal: finished.signal });
    }
    return false;
  };
  return Promise.race([work.then(() => true), watch()]).finally(() => finished.abort());
}

async function act(world: World, isEnough: Trial["isEnough"]) {
  await Promise.all([world.seat(0), world.seat(1)]);
  const underWay: Promise<unknown>[] = [];
  for (const [index, step] of world.history.steps.entries()) {
    if (isEnough?.(world.transcript.calls.length)) break;
    if ("call" in step) {
      const move = MOVES[step.call]!;
      underWay.push(move.take(new Turn(world, step, move, `step-${index}`)));
    } else if (step.event === "reconnect") await happen(world, step);
    else underWay.push(happen(world, step));
    if (step.next === "settled") await takeStock(world, underWay.splice(0));
    else if (step.next > 0) await sleep(step.next);
  }
  await takeStock(world, underWay);
}

/** Waits for every call and every delayed mutation, and judges what the provider has done. */
async function takeStock(world: World, underWay: Promise<unknown>[]) {
  const { simulator, violations } = world;
  await Promise.all(underWay);
  const isLate = ({ fault, status, action }: (typeof simulator.requests)[number]) =>
    fault === "delay" && status === undefined && !UNLISTED.includes(action);
  while (simulator.requests.some(isLate)) await sleep(20);
  world.weather.hasSaid404 = false;
  world.noteOwners();
  violations.push(...world.permits.judge(simulator.effects));

  const { sandboxes, snapshots, volumes, images } = simulator.resources();
  // One whose deletion failed is still held, but has given up its key.
  const living = sandboxes.filter(
    ({ id, phase }) => phase !== "changing" && !(phase === "failed" && world.outlivedDeletion(id)),
  );
  const owners = living.flatMap(({ labels }) => (labels.shares ? [] : labels.owner));
  const doubled = owners.filter((owner, index) => owners.indexOf(owner) < index);
  for (const owner of doubled) {
    if (!world.mayHaveTwins(owner)) violations.push(`${owner} has two sandboxes`);
    else if (!world.twinned.has(owner))
      world.counts.add("excused", "a key has two sandboxes on E2B");
    world.twinned.add(owner);
  }
  forgetGone(world.sandboxes, sandboxes);
  forgetGone(world.snapshots, snapshots);
  forgetGone(world.volumes, volumes);
  forgetGone(world.images, images);
}

/** Otherwise most calls would go to what is long gone. The newest stays, so that some do. */
function forgetGone(known: Map<string, unknown>, held: readonly { id: string; name?: string }[]) {
  const ids = [...known.keys()];
  for (const id of ids.length > 1 ? ids.slice(0, -1) : ids)
    if (!held.some((resource) => resource.id === id || resource.name === id)) known.delete(id);
}
