// The only part of the model tests that looks at a chart: to pick inputs, and to count what fired.
import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition, StateValue } from "xstate";
import { Chart } from "../src/actors/chart.js";
import type { ActorState } from "../src/contract/events.js";
import type { ActorKind } from "../src/contract/states.js";
import { machines } from "../src/machines/index.js";
import { pathsOf } from "../src/machines/paths.js";
import { namesIn } from "../src/machines/table.js";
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

/** What XState's own `can` asks of a machine. */
interface Internals {
  getTransitionData(snapshot: unknown, event: { type: string }): AnyTransitionDefinition[];
}
type Running = Chart<ActorState>;

/** Runs `work` with `machine` as the kind's chart, and records how it was used. */
export async function withChart(
  kind: ActorKind,
  machine: AnyStateMachine,
  work: () => Promise<unknown>,
): Promise<Usage> {
  const consulted = new Set<string>();
  const sent = new Map<unknown, Map<string, boolean>>();
  const note = (chart: Running, type: string, isSent: boolean) => {
    if (chart.kind !== kind || chart.snapshot.status !== "active") return;
    consulted.add(`${[...new Set(namesIn(chart.snapshot.value as StateValue))].join(".")} ${type}`);
    const events = sent.get(chart.snapshot) ?? new Map<string, boolean>();
    sent.set(chart.snapshot, events.set(type, isSent || events.get(type) === true));
  };
  let askedAtOnce = 0;
  let spins = false;
  const original = machines[kind];
  const { allows, send } = Chart.prototype as Record<"allows" | "send", (type: string) => boolean>;
  Chart.prototype.allows = function (this: Running, type: string) {
    // A broken chart can make its driver loop without ever yielding, which no timeout would stop.
    if (askedAtOnce++ === 0) setImmediate(() => (askedAtOnce = 0));
    if (askedAtOnce > 5000) {
      spins = true;
      this["runtime"].caller.close();
    }
    // A workflow goes on to its clean-up in a closed client.
    if (askedAtOnce > 10_000) throw new Violation("The driver never yields.");
    note(this, type, false);
    return allows.call(this, type);
  };
  Chart.prototype.send = function (this: Running, ...given) {
    note(this, given[0], true);
    return send.apply(this, given as [string]);
  };
  Object.assign(machines, { [kind]: machine });
  try {
    await work();
  } finally {
    Object.assign(machines, { [kind]: original });
    Object.assign(Chart.prototype, { allows, send });
  }
  if (spins) throw new Violation("The driver never yields.");
  // Being chosen is all that happens to a transition that goes nowhere.
  const fired = [...sent].flatMap(([snapshot, events]) =>
    [...events].flatMap(([type, isSent]) =>
      (machine as unknown as Internals)
        .getTransitionData(snapshot, { type })
        .filter(({ target }) => isSent || !target),
    ),
  );
  return { consulted, fired: new Set(fired.map(nameOf)) };
}
