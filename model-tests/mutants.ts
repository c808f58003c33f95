// Charts that differ from the real one in a single transition or action.
import { type AnyStateMachine, createMachine } from "xstate";

interface Transition {
  target?: string;
  guard?: unknown;
  actions?: unknown;
}

interface Node {
  on?: Record<string, string | Transition | Transition[]>;
  exit?: unknown;
  type?: string;
  states?: Record<string, Node>;
}

export interface Mutant {
  readonly name: string;
  /** Whether it can matter to a chart that is asked about this `state event`. */
  touches(consulted: string): boolean;
  build(): AnyStateMachine;
}

const ANYWHERE = "*";

function transitionsFor(node: Node, event: string): Transition[] {
  return [node.on?.[event] ?? []]
    .flat()
    .map((one) => (typeof one === "string" ? { target: one } : one));
}

/** `events` are tried in each state that lacks them. Those in `requests` are also made to perform. */
export function* mutantsOf(
  machine: AnyStateMachine,
  events: readonly string[],
  requests: readonly string[],
): Generator<Mutant> {
  const root = machine.config as Node;
  const states = Object.keys(root.states!).filter((state) => state !== "new");

  const mutant = (state: string, event: string, what: string, change: (node: Node) => void) => ({
    name: `${state} ${event}: ${what}`,
    touches(consulted: string) {
      const [from, asked] = consulted.split(" ") as [string, string];
      return (
        [from, ANYWHERE].includes(state) &&
        (asked === event || (event.endsWith("*") && asked.startsWith(event.slice(0, -1))))
      );
    },
    build() {
      const config = JSON.parse(JSON.stringify(root)) as Node;
      change(state === ANYWHERE ? config : config.states![state]!);
      return createMachine(config as never, machine.implementations as never);
    },
  });

  for (const [state, node] of [[ANYWHERE, root] as const, ...Object.entries(root.states!)]) {
    const targets = states.map((target) => (state === ANYWHERE ? `.${target}` : target));
    if (node.exit) yield mutant(state, "*", "no exit action", (copy) => delete copy.exit);
    for (const event of Object.keys(node.on ?? {})) {
      const all = transitionsFor(node, event);
      for (const [index, original] of all.entries()) {
        const replaced = (what: string, ...by: Transition[]) =>
          mutant(state, event, `${original.target ?? "(stays)"} ${what}`, (copy) => {
            copy.on![event] = all.toSpliced(index, 1, ...by);
            if (all.length + by.length === 1) delete copy.on![event];
          });
        yield replaced("dropped");
        if (original.actions) yield replaced("does nothing", { ...original, actions: [] });
        if (original.guard) yield replaced("unguarded", { ...original, guard: undefined });
        for (const target of targets.filter((other) => other !== original.target))
          yield replaced(`retargeted to ${target}`, { ...original, target });
      }
    }
    if (state === ANYWHERE || node.type === "final") continue;
    for (const event of events.filter((name) => !node.on?.[name])) {
      const actions = requests.includes(event) ? ["perform"] : [];
      for (const target of targets) {
        yield mutant(state, event, `added, to ${target}`, (copy) => {
          copy.on = { ...copy.on, [event]: { target, actions } };
        });
      }
    }
  }
}
