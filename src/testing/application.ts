// Paths through the sandbox chart, as tests of an application's own code.
import * as z from "zod";
import type { BeachsideClient } from "../api/client/client.js";
import type { SandboxHandle } from "../api/sandbox/handle.js";
import type { Declaration } from "../contract/declaration.js";
import type { TransitionEvent } from "../contract/events.js";
import { parse } from "../contract/parse.js";
import { refused } from "../contract/results.js";
import { SANDBOX_STATES, type SandboxState } from "../contract/states.js";
import { suspendsTo } from "../machines/offered.js";
import { pathsOf } from "../machines/paths.js";
import { type Move, play, type ModelSimulator } from "./model/moves.js";

/** What `connect` gives: a fresh simulator, a client on it, and whatever else the assertions need. */
export interface ModelWorld {
  readonly simulator: ModelSimulator;
  readonly client: BeachsideClient;
}

/** Checks the application when the sandbox has just entered a state. */
export type ModelAssertion<World> = (world: World, transition: TransitionEvent) => unknown;

/** The application under test, and what must hold of it. */
export interface ModelTestOptions<World extends ModelWorld> {
  /** Called for each test. Its client and simulator are closed afterwards. */
  readonly connect: () => World | Promise<World>;
  /** An assertion for each state that matters, or one for all. */
  readonly on: Partial<Record<SandboxState, ModelAssertion<World>>> | ModelAssertion<World>;
  /** The simulated provider's adapter. It adds the paths that only some providers have. */
  readonly adapter?: { readonly name: string; readonly declares: Declaration } | undefined;
}

/** One path. Hand it to any test runner. */
export interface ModelTest {
  readonly name: string;
  /** Plays the path, and rejects if an assertion fails. */
  run(this: void): Promise<void>;
}

const callable = z.custom((value) => typeof value === "function", "expected a function");
const optionsSchema = z.strictObject({
  connect: callable,
  on: z.union([callable, z.partialRecord(z.enum(SANDBOX_STATES), callable)], {
    error: `expected a function, or one for any of the states ${SANDBOX_STATES.join(", ")}`,
  }),
  adapter: z.looseObject({ name: z.string(), declares: z.looseObject({}) }).optional(),
});

const CREATE: Move = { request: "create", fate: "answered" };
/** How a sandbox gets to each state in which it rests. `archived` stands for `paused` too. */
const ROUTES: Readonly<Record<string, readonly Move[]>> = {
  new: [],
  running: [CREATE],
  archived: [CREATE, { request: "suspend", fate: "answered" }],
  failed: [CREATE, { outside: "fail" }],
};
const REQUESTS = ["create", "suspend", "resume", "capture", "destroy"] as const;
const OUTSIDE = {
  "seen.archived": "stop",
  "seen.failed": "fail",
  "seen.deleted": "remove",
} as const;

/** Every event that the chart takes in a resting state and that a simulator can bring about. */
function movesFrom(from: string, adapter: ModelTestOptions<never>["adapter"]): Move[] {
  const events = [...REQUESTS, ...Object.keys(OUTSIDE), "seen.running"];
  const taken = pathsOf("sandbox", { adapter, events }).flatMap((path) => {
    const last = path.at(-1);
    const isMove = (path.at(-2)?.state ?? "new") === from && last?.handled && last.state !== from;
    return isMove ? [last.event] : [];
  });
  // Not every provider can take a snapshot of a suspended sandbox.
  const isOffered = (event: string): boolean =>
    taken.includes(event) && (event !== "capture" || from === "running" || adapter !== undefined);
  const calls = REQUESTS.filter(isOffered).flatMap((request) =>
    (["answered", "refused", "lost"] as const).map((fate) => ({ request, fate })),
  );
  const changes = Object.entries(OUTSIDE)
    .filter(([event, how]) => isOffered(event) && (from === "running" || how === "remove"))
    .map(([, outside]) => ({ outside }));
  return from === "new" ? calls : [...calls, ...changes];
}

/** The resting states that no path enters on this provider. */
function statesLacked(declares: Declaration): SandboxState[] {
  return (["paused", "archived"] as const).filter((state) => !suspendsTo(declares, state));
}

const invalid = (message: string): Error => refused("INVALID_ARGUMENT", message);

function nameOf(move: Move): string {
  if ("outside" in move) return `${move.outside} from outside`;
  return move.fate === "answered" ? move.request : `${move.request} (${move.fate})`;
}

async function run<World extends ModelWorld>(
  { connect, on, adapter }: ModelTestOptions<World>,
  path: readonly Move[],
): Promise<void> {
  const world = await connect();
  const checks: Promise<unknown>[] = [];
  const failures: unknown[] = [];
  const check = async (transition: TransitionEvent): Promise<void> => {
    const assertion = typeof on === "function" ? on : on[transition.to as SandboxState];
    try {
      await assertion?.(world, transition);
    } catch (error) {
      if (error instanceof Error) error.message = `In ${transition.to}: ${error.message}`;
      failures.push(error);
    }
  };
  try {
    const { provider } = world.client;
    if (adapter && adapter.name !== provider)
      throw invalid(
        `The adapter is ${adapter.name}'s, but the client is on ${provider}. Pass ${provider}'s.`,
      );
    // Added last, so that the application's own listeners have heard each change first.
    world.client.on("transition", (event) => event.kind === "sandbox" && checks.push(check(event)));
    let box: SandboxHandle | undefined;
    for (const move of path) {
      box = await play(move, world, box);
      await Promise.all(checks);
      if (failures.length > 0) throw failures[0];
    }
  } finally {
    await world.client.close();
    await world.simulator.close();
  }
}

/**
 * Tests of an application, one for each path: every call in every resting state of a sandbox,
 * answered, refused and with its reply lost, and every change that can be made from outside.
 */
export function modelTests<World extends ModelWorld>(
  options: ModelTestOptions<World>,
): ModelTest[] {
  parse(optionsSchema, options, "modelTests options");
  const { adapter, on } = options;
  const lacked = adapter && statesLacked(adapter.declares).find((state) => state in on);
  if (lacked) {
    const other = lacked === "paused" ? "archived" : "paused";
    throw invalid(
      `A sandbox on ${adapter.name} is never ${lacked} on these paths, so that assertion would not run. Use ${other}.`,
    );
  }
  // Where there is no failed state, a failure removes the sandbox.
  const staysFailed = !adapter || Object.values(adapter.declares.states).includes("failed");
  return Object.entries(ROUTES)
    .filter(([from]) => from !== "failed" || staysFailed)
    .flatMap(([from, route]) => movesFrom(from, options.adapter).map((move) => [...route, move]))
    .map((path) => ({ name: path.map(nameOf).join(", "), run: () => run(options, path) }));
}
