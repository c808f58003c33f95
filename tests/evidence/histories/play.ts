// Plays one history against a fresh simulator, and says which invariants it broke.
import { setTimeout as sleep } from "node:timers/promises";
import type { SimulatorAction } from "beachside/simulators";
import fc from "fast-check";
import { type CloudName, startSimulator } from "../../support/providers.js";
import { allSettled } from "../invariants.js";
import { aftermath } from "./aftermath.js";
import { errorOf, Turn } from "./calls.js";
import { type EventStep, histories, type History } from "./steps.js";
import { Counts, LIFETIME_SECONDS, picked, World } from "./world.js";

/** Several times the longest budget of any call. */
const NEVER_MS = 180_000;
const UNLISTED: SimulatorAction[] = ["exec", "upload", "download", "read", "list", "other"];

export interface Trial {
  readonly cloud: CloudName;
  readonly seed: number;
  readonly maxLength: number;
  readonly shrinkSeconds: number;
  /** The process's unhandled rejections so far. */
  readonly unhandled: readonly unknown[];
}

/** Plays the seed's history. If that breaks an invariant, `failure` has the least history that did. */
export async function tryHistory({ cloud, seed, maxLength, shrinkSeconds, unhandled }: Trial) {
  const counts = new Counts();
  let failure: string | undefined;
  let shrinkUntil = Infinity;
  const property = fc.asyncProperty(histories(maxLength), async (history) => {
    if (performance.now() > shrinkUntil) return true;
    const found = await play(cloud, history, failure ? new Counts() : counts, unhandled);
    if (!found) return true;
    if (!failure) shrinkUntil = performance.now() + shrinkSeconds * 1000;
    failure = `${cloud}, seed ${seed}:\n${found}\nHistory: ${JSON.stringify(history)}`;
    return false;
  });
  const { errorInstance } = await fc.check(property, { seed, numRuns: 1, unbiased: true });
  if (errorInstance && !failure)
    throw new Error(`${cloud}, seed ${seed}`, { cause: errorInstance });
  return { counts, failure };
}

async function play(
  cloud: CloudName,
  history: History,
  counts: Counts,
  unhandled: readonly unknown[],
) {
  const simulator = await startSimulator(cloud, { guests: "none" });
  await using world = new World(cloud, simulator, history, counts);
  const rejectionsBefore = unhandled.length;
  const ended = await unlessStuck(
    world,
    act(world).then(() => aftermath(world)),
  );
  const { calls } = world.transcript;
  const violations = [
    ...world.violations,
    ...allSettled(calls, unhandled.slice(rejectionsBefore)),
    ...(ended ? [] : ["the history never ended"]),
  ];
  counts.add("histories", cloud);
  counts.add("requests", cloud, simulator.requests.length);
  for (const { fault } of simulator.requests) if (fault) counts.add("faults struck", fault);
  for (const { action } of simulator.effects) counts.add("effects", action);
  if (violations.length === 0) return undefined;
  const story = calls.map((call) => {
    const error = errorOf(call);
    const ending = error ? `${error.code}, effect ${error.effect}: ${error.message}` : "resolved";
    return `    ${call.name}: ${call.ending ? ending : "pending"}`;
  });
  return [...violations.map((violation) => `  ${violation}`), ...story].join("\n");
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

async function act(world: World) {
  await Promise.all([world.seat(0), world.seat(1)]);
  const underWay: Promise<unknown>[] = [];
  for (const [index, step] of world.history.steps.entries()) {
    if ("call" in step) underWay.push(new Turn(world, step, `step-${index}`).take());
    else if (step.event === "reconnect") await happen(world, step);
    else underWay.push(happen(world, step));
    if (step.next === "settled") await takeStock(world, underWay.splice(0));
    else if (step.next > 0) await sleep(step.next);
  }
  await takeStock(world, underWay);
}

/** What befalls the clients, other than a fault in one request. */
async function happen(world: World, { event, client, pick }: EventStep) {
  const { simulator, counts } = world;
  const id = picked(world.sandboxes.keys(), pick);
  const needsSandbox = event === "stop" || event === "fail" || event === "remove";
  if (needsSandbox && world.phaseOf(id) === "gone") return;
  // Daytona answers 404 for a sandbox whose deletion failed, so no client could agree with its records.
  if (event === "fail" && world.cloud === "daytona" && world.mayBeDeleting(id!)) return;
  if (event === "remove") world.removed.add(id!);
  world.noteOwners();
  counts.add("events", event);
  if (needsSandbox) return simulator.outside[event](id!);
  if (event === "expire") return simulator.clock.advance(LIFETIME_SECONDS * (0.6 + pick / 2));
  if (event === "reconnect") return world.seat(client);
  const end =
    event === "stall" ? simulator.outside.hold() : simulator.inject({ kind: "sever", afterMs: 5 });
  await sleep(20 * 5 ** pick);
  end();
}

/** Waits for every call and every delayed mutation, and judges what the provider has done. */
async function takeStock(world: World, underWay: Promise<unknown>[]) {
  const { simulator, violations } = world;
  await Promise.all(underWay);
  const isLate = ({ fault, status, action }: (typeof simulator.requests)[number]) =>
    fault === "delay" && status === undefined && !UNLISTED.includes(action);
  while (simulator.requests.some(isLate)) await sleep(20);
  world.noteOwners();
  violations.push(...world.permits.judge(simulator.effects));

  const { sandboxes, snapshots } = simulator.resources();
  const living = sandboxes.filter(({ phase }) => phase !== "changing");
  const owners = living.map(({ labels }) => labels.owner);
  const doubled = owners.filter((owner, index) => owners.indexOf(owner) < index);
  violations.push(...doubled.map((owner) => `${owner} has two sandboxes`));
  forgetGone(world.sandboxes, sandboxes);
  forgetGone(world.snapshots, snapshots);
}

/** Otherwise most calls would go to what is long gone. The newest stays, so that some do. */
function forgetGone(known: Map<string, unknown>, held: readonly { id: string }[]) {
  const ids = [...known.keys()];
  for (const id of ids.length > 1 ? ids.slice(0, -1) : ids)
    if (!held.some((resource) => resource.id === id)) known.delete(id);
}
