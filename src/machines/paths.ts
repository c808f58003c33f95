import { getAdjacencyMap } from "@xstate/graph";
import type { AnyMachineSnapshot, StateValue } from "xstate";
import type { Declaration } from "../contract/declaration.js";
import type { ActorKind } from "../contract/states.js";
import { machines } from "./index.js";
import { offers } from "./offered.js";
import { namesIn } from "./table.js";

/** One event on a path through a chart. */
export interface PathStep {
  /** A request such as `suspend`, or an answer such as `refused`, `lost` or `seen.<state>`. */
  readonly event: string;
  /** Where the chart is afterwards. */
  readonly state: string;
  /** The state nested in that one, such as `sending`. The same as `state` where there is none. */
  readonly step: string;
  /** False if the chart has no transition for the event there, as for an illegal request. */
  readonly handled: boolean;
}

/** A sequence of events, from the chart's initial state. */
export type Path = readonly PathStep[];

/** Which states and events the paths cover. */
export interface PathOptions {
  /** Keeps to the states and requests that this adapter declares. */
  readonly adapter?: { readonly declares: Declaration } | undefined;
  /** The events to try. Defaults to all that the chart names. */
  readonly events?: readonly string[] | undefined;
}

interface Vertex {
  readonly state: AnyMachineSnapshot;
  readonly transitions: Record<string, { event: { type: string }; state: AnyMachineSnapshot }>;
}

/**
 * The shortest path to each vertex of a chart's graph, followed by each event in turn. Together
 * they take every transition, and also try every event where it is not legal.
 */
export function pathsOf(kind: ActorKind, { adapter, events }: PathOptions = {}): Path[] {
  const machine = machines[kind];
  const offer = adapter && offers(adapter.declares, kind);
  if (adapter && !offer) return [];
  const names = events ?? (machine.events as string[]).filter((event) => !event.endsWith("*"));
  const serializeState = ({ value, context }: AnyMachineSnapshot): string =>
    JSON.stringify([value, context]);
  const graph = getAdjacencyMap(machine, {
    serializeState,
    events: ({ value }: AnyMachineSnapshot) =>
      names
        .filter((type) => offer?.allows(namesIn(value as StateValue)[0], type) ?? true)
        .map((type) => ({ type })),
  });

  // Breadth first: a Map is iterated in the order it grows, and the graph starts with its root.
  const vertices = new Map(Object.entries(graph as unknown as Record<string, Vertex>));
  const shortest = new Map<string, Path>(
    Object.keys(graph)
      .slice(0, 1)
      .map((root) => [root, []]),
  );
  const paths: Path[] = [];
  for (const [key, path] of shortest) {
    const { state: from, transitions } = vertices.get(key) as Vertex;
    for (const { event, state: to } of Object.values(transitions)) {
      const handled = from.status === "active" && (to !== from || from.can(event));
      const [state, step] = namesIn(to.value as StateValue);
      const longer = [...path, { event: event.type, state, step, handled }];
      paths.push(longer);
      if (!shortest.has(serializeState(to))) shortest.set(serializeState(to), longer);
    }
  }
  return paths;
}
