// What a history is made of. Steps name resources by position, so any sublist is a history too.
import type { RequestFault } from "beachside/simulators";
import fc from "fast-check";
import type { Direction } from "../../support/relay.js";

export const BUDGETS = { requestSeconds: 1, reconcileSeconds: 5, waitSeconds: 6 };
/** No machine is slow enough to use these up. */
export const ORDERLY_BUDGETS = { requestSeconds: 60, reconcileSeconds: 90, waitSeconds: 90 };

const EVENTS = {
  stop: 12,
  fail: 2,
  remove: 4,
  expire: 1,
  stall: 4,
  outage: 3,
  silence: 1,
  reconnect: 2,
  "failed deletion": 2,
};

const weighted = <Name extends string>(weights: Record<Name, number>) =>
  fc.oneof(
    ...Object.entries<number>(weights).map(([name, weight]) => ({
      weight,
      arbitrary: fc.constant(name as Name),
    })),
  );

const oneIn = <Value>(freq: number, arbitrary: fc.Arbitrary<Value>) =>
  fc.oneof({ weight: freq - 1, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });

/** `lose` strikes bytes on the wire, and so reaches calls inside a channel. */
export type Mishap = RequestFault | { kind: "lose"; direction: Direction };

const each = <Value>(weight: number, values: Value[], mishap: (value: Value) => Mishap) =>
  values.map((value) => ({ weight, arbitrary: fc.constant(mishap(value)) }));

const MISHAPS = [
  ...each(60, ["drop-after" as const], (kind) => ({ kind })),
  ...each(20, ["drop-before", "cut", "end-early"] as const as "cut"[], (kind) => ({ kind })),
  ...each<Direction>(30, ["request", "reply"], (direction) => ({ kind: "lose", direction })),
  ...each(8, [401, 404, 409, 429, 500, 503], (status) => ({ kind: "refuse", status })),
  ...each<"before" | "after">(30, ["before", "after"], (stage) => ({
    kind: "delay",
    stage,
    ms: 60,
  })),
  // It arrives, or is answered, after its client has given up.
  ...each<"before" | "after">(6, ["before", "after"], (stage) => ({
    kind: "delay",
    stage,
    ms: 1600,
  })),
  ...each<"before" | "after" | "headers">(3, ["before", "after", "headers"], (stage) => ({
    kind: "hang",
    stage,
  })),
  ...(["truncated", "html", "unknown-fields", "unknown-state"] as const).flatMap((as) =>
    each(10, [as], () => ({ kind: "garble", as })),
  ),
];

const trouble = fc.record({
  fault: fc.oneof(
    { weight: 999, arbitrary: fc.oneof(...MISHAPS) },
    { weight: 1, arbitrary: fc.constant<Mishap>({ kind: "garble", as: "oversized" }) },
  ),
  on: weighted({ mutation: 3, reads: 1, anything: 1 }),
  times: fc.constantFrom(1, 1, 1, 2, 6),
});

const common = {
  client: fc.constantFrom(0 as const, 1 as const),
  /** Which of the newest resources, keys or references, and which of a step's calls meets trouble. */
  pick: fc.nat(59),
  /**
   * Starting a real guest costs as much as fifty calls. So commands usually go to one sandbox and
   * everything else to the others, and only a step that strays mixes the two.
   */
  strays: oneIn(200, fc.constant(true)),
  /** How long until the next step: until every call has settled, or in milliseconds. */
  next: fc.constantFrom("settled" as const, 0, 0, 0, 0, 0, 2, 12),
};

const callStep = (weights: Record<string, number>) =>
  fc.record({
    call: weighted(weights),
    ...common,
    trouble: oneIn(7, trouble),
    abortAfterMs: oneIn(12, fc.constantFrom(0, 1, 3, 8, 20, 60)),
  });
const eventStep = fc.record({ event: weighted(EVENTS), ...common });

const manner = fc.record({
  /** It has `reconcileSeconds: 0`, which leaves references for others to recover. */
  impatient: oneIn(5, fc.constant(true)),
  retryRefusals: fc.boolean(),
});

export const histories = (weights: Record<string, number>, maxLength: number) =>
  fc.record({
    /** On Daytona, a VM in place of a container. */
    vm: fc.boolean(),
    /** Faults in guest calls strike requests, which drives clients off their channels for a while. */
    offChannel: oneIn(10, fc.constant(true)),
    manners: fc.tuple(manner, manner),
    steps: fc.array(
      fc.oneof({ weight: 39, arbitrary: callStep(weights) }, { weight: 1, arbitrary: eventStep }),
      { maxLength, size: "max" },
    ),
  });

type Drawn<Arbitrary> = Arbitrary extends fc.Arbitrary<infer Value> ? Value : never;
export type CallStep = Drawn<ReturnType<typeof callStep>>;
export type EventStep = Drawn<typeof eventStep>;
export type History = Drawn<ReturnType<typeof histories>> & {
  /** One step at a time, with nothing that depends on how fast the machine is. */
  readonly orderly?: boolean;
};

/** After these only `reconcileSeconds` can end a call that the provider has no duplicate check for. */
const leavesNoTrace = (fault: Mishap) =>
  fault.kind === "drop-before" ||
  fault.kind === "lose" ||
  (fault.kind === "refuse" && fault.status >= 500);

/** The history without its races. `isRepeatable` says whether a kind of step may be sent again. */
export function inOrder(history: History, isRepeatable: (call: string) => boolean): History {
  const steps = history.steps.flatMap<CallStep | EventStep>((step) => {
    if ("event" in step)
      return ["stall", "silence", "outage"].includes(step.event)
        ? []
        : { ...step, next: "settled" };
    const fault = step.trouble?.fault;
    const waits =
      fault &&
      (["delay", "hang"].includes(fault.kind) ||
        (leavesNoTrace(fault) && !isRepeatable(step.call)));
    const swapped = step.trouble && {
      ...step.trouble,
      fault: { kind: "drop-after" } as const,
      times: 1 as const,
    };
    return {
      ...step,
      trouble: waits ? swapped : step.trouble,
      abortAfterMs: undefined,
      next: "settled",
    };
  });
  const patient = { impatient: undefined, retryRefusals: true };
  return {
    ...history,
    steps,
    manners: [patient, { ...patient, retryRefusals: false }],
    orderly: true,
  };
}
