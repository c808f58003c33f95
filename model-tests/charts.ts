// The only part of the model tests that looks at a chart: to pick inputs, and to count what fired.
import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition, StateValue } from "xstate";
import type { ActorKind } from "../src/contract/states.js";
import { machines, namesIn } from "../src/machines/index.js";
import { pathsOf } from "../src/machines/paths.js";
import { type Story, Violation } from "./stories/story.js";

/** Every vertex of the chart's graph, followed by every event that the story knows. */
export function casesOf(kind: ActorKind, { events, cases = [] }: Story): (readonly string[])[] {
  return [...pathsOf(kind, { events }).map((path) => path.map(({ event }) => event)), ...cases];
}

function nameOf({ source, eventType, target }: AnyTransitionDefinition) {
  const to = target?.[0]?.path.join(".") ?? "(stays)";
  return `${source.path.join(".") || "*"} --${eventType}--> ${to}`;
}

export function transitionsOf(node: AnyStateNode): string[] {
  const nested = Object.values(node.states).flatMap(transitionsOf);
  return [...[...node.transitions.values()].flat().map(nameOf), ...nested];
}

export interface Usage {
  /** The transitions that were taken. */
  readonly fired: Set<string>;
  /** Each `state.step event` that the chart was sent or asked about. */
  readonly consulted: Set<string>;
}

/** What an actor calls on its machine, to ask about an event and to take it. */
interface Internals {
  getTransitionData: (snapshot: Snapshot, event: Event) => AnyTransitionDefinition[];
  transition: (snapshot: Snapshot, event: Event, scope: unknown) => unknown;
}
type Snapshot = { value: StateValue };
type Event = { type: string };

/** Runs `work` with `machine` as the kind's chart, and records how it was used. */
export async function withChart(
  kind: ActorKind,
  machine: AnyStateMachine,
  work: () => Promise<unknown>,
): Promise<Usage> {
  const usage: Usage = { fired: new Set(), consulted: new Set() };
  const original = machines[kind];
  const spied = machine as unknown as Internals;
  const { transition, getTransitionData } = spied;
  spied.getTransitionData = (snapshot, event) => {
    usage.consulted.add(`${[...new Set(namesIn(snapshot.value))].join(".")} ${event.type}`);
    const chosen = getTransitionData.call(machine, snapshot, event);
    // Being chosen is all that happens to a transition that goes nowhere.
    for (const one of chosen) if (!one.target) usage.fired.add(nameOf(one));
    return chosen;
  };
  let sentAtOnce = 0;
  let spins = false;
  spied.transition = (snapshot, event, scope) => {
    // A broken chart can make its driver loop without ever yielding, which no timeout would stop.
    if (sentAtOnce++ === 0) setImmediate(() => (sentAtOnce = 0));
    spins ||= sentAtOnce > 1000;
    if (spins) return { ...snapshot, status: "done" };
    for (const taken of spied.getTransitionData(snapshot, event)) usage.fired.add(nameOf(taken));
    return transition.call(machine, snapshot, event, scope);
  };
  Object.assign(machines, { [kind]: machine });
  try {
    await work();
    if (spins) throw new Violation("The driver never yields.");
    return usage;
  } finally {
    Object.assign(machines, { [kind]: original });
    Object.assign(spied, { transition, getTransitionData });
  }
}
