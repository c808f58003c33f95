// Charts that differ from the real one in a single transition or action.
import { type AnyStateMachine, createMachine } from "xstate";

interface Transition {
  target?: string;
  guard?: unknown;
  actions?: unknown;
}

interface Node {
  on?: Record<string, string | Transition | (string | Transition)[]>;
  exit?: unknown;
  states?: Record<string, Node>;
}

export interface Mutant {
  readonly name: string;
  /** Whether it can matter to a chart that is asked about this `state.step event`. */
  touches(consulted: string): boolean;
  build(): AnyStateMachine;
}

type Path = readonly string[];

function transitionsFor(node: Node, event: string): Transition[] {
  return [node.on?.[event] ?? []]
    .flat()
    .map((one) => (typeof one === "string" ? { target: one } : one));
}

const nodeAt = (root: Node, path: Path) => path.reduce((node, key) => node.states![key]!, root);

function pathsBelow(node: Node, path: Path = []): Path[] {
  const children = Object.entries(node.states ?? {});
  return [path, ...children.flatMap(([key, child]) => pathsBelow(child, [...path, key]))];
}

/**
 * Each transition is dropped, stripped and retargeted. One is also added for each `state.step event`
 * in `consulted` that the chart ignores there. For any other pair, no driver could ever take it.
 */
export function* mutantsOf(
  machine: AnyStateMachine,
  consulted: readonly string[],
): Generator<Mutant> {
  const root = machine.config as Node;
  const paths = pathsBelow(root);
  /** The public states, and the states nested in the same one as `near`. */
  const targetsFrom = (...near: (string | undefined)[]) =>
    paths
      .filter((path) =>
        path.length === 1 ? path[0] !== "new" : path.length > 1 && near.includes(path[0]),
      )
      .map((path) => path.join("."));
  const absolute = (target: string) => `#${machine.id}.${target}`;

  const mutant = (path: Path, event: string, what: string, change: (node: Node) => void) => ({
    name: `${path.join(".") || "*"} ${event}: ${what}`,
    touches(pair: string) {
      const [from, asked] = pair.split(" ") as [string, string];
      const matches =
        asked === event || (event.endsWith("*") && `${asked}.`.startsWith(event.slice(0, -1)));
      return matches && path.every((key, depth) => from.split(".")[depth] === key);
    },
    build() {
      const config = JSON.parse(JSON.stringify(root)) as Node;
      change(nodeAt(config, path));
      return createMachine(config as never, machine.implementations as never);
    },
  });

  for (const path of paths) {
    const node = nodeAt(root, path);
    const resolved = machine.getStateNodeById([machine.id, ...path].join("."));
    if (node.exit) yield mutant(path, "*", "no exit action", (copy) => delete copy.exit);
    for (const event of Object.keys(node.on ?? {})) {
      const all = transitionsFor(node, event);
      for (const [index, original] of all.entries()) {
        const to = resolved.transitions.get(event)![index]!.target?.[0]?.path;
        const replaced = (what: string, ...by: Transition[]) =>
          mutant(path, event, `${to?.join(".") ?? "(stays)"} ${what}`, (copy) => {
            copy.on![event] = all.toSpliced(index, 1, ...by);
            if (all.length + by.length === 1) delete copy.on![event];
          });
        yield replaced("dropped");
        if (original.actions) yield replaced("does nothing", { ...original, actions: [] });
        if (original.guard) yield replaced("unguarded", { ...original, guard: undefined });
        for (const target of targetsFrom(to?.[0]).filter((other) => other !== to?.join(".")))
          yield replaced(`retargeted to ${target}`, { ...original, target: absolute(target) });
      }
    }
  }

  for (const [from, event] of consulted
    .toSorted()
    .map((pair) => pair.split(" ") as [string, string])) {
    const path = from.split(".");
    if (path.some((_, depth) => nodeAt(root, path.slice(0, depth + 1)).on?.[event])) continue;
    for (const target of targetsFrom(path[0])) {
      yield mutant(path, event, `added, to ${target}`, (copy) => {
        copy.on = { ...copy.on, [event]: absolute(target) };
      });
    }
  }
}
