// What a history is made of. Steps name sandboxes by position, so any sublist is a history too.
import type { Fault, RequestFault } from "beachside/simulators";
import fc from "fast-check";

/** Commands, writes and copies of disks start real processes, so they are kept to a small share. */
const CALL_WEIGHTS = {
  create: 8,
  "keyed create": 4,
  getOrCreate: 8,
  exec: 4,
  "keyed exec": 2,
  write: 2,
  suspend: 32,
  resume: 44,
  renew: 30,
  snapshot: 4,
  restore: 2,
  "delete snapshot": 3,
  destroy: 8,
  inspect: 40,
  recover: 9,
};
const EVENT_WEIGHTS = { stop: 6, fail: 1, remove: 2, expire: 2, stall: 3, sever: 2, reconnect: 2 };

export type CallKind = keyof typeof CALL_WEIGHTS;
export type EventKind = keyof typeof EVENT_WEIGHTS;
export const CALL_KINDS = Object.keys(CALL_WEIGHTS) as CallKind[];

export const REQUEST_SECONDS = 0.5;

const weighted = <Name extends string>(weights: Record<Name, number>) =>
  fc.oneof(
    ...Object.entries<number>(weights).map(([name, weight]) => ({
      weight,
      arbitrary: fc.constant(name as Name),
    })),
  );

const oneIn = <Value>(freq: number, arbitrary: fc.Arbitrary<Value>) =>
  fc.oneof({ weight: freq - 1, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });

const FAULTS: [weight: number, fault: RequestFault][] = [
  [60, { kind: "drop-after" }],
  [40, { kind: "drop-before" }],
  [20, { kind: "cut" }],
  [10, { kind: "end-early" }],
  // No 404: nothing can tell a provider that keeps saying so from one that has lost the sandbox.
  ...[401, 409, 429, 500, 503].map((status): [number, RequestFault] => [
    10,
    { kind: "refuse", status },
  ]),
  ...(["before", "after"] as const).flatMap((stage): [number, RequestFault][] => [
    [30, { kind: "delay", stage, ms: 60 }],
    [8, { kind: "delay", stage, ms: 1600 * REQUEST_SECONDS }],
  ]),
  ...(["before", "after", "headers"] as const).map((stage): [number, RequestFault] => [
    5,
    { kind: "hang", stage },
  ]),
  ...(["truncated", "html", "unknown-fields", "unknown-state"] as const).map(
    (as): [number, RequestFault] => [10, { kind: "garble", as }],
  ),
  [1, { kind: "garble", as: "oversized" }],
];

export const FAULT_KINDS: Fault["kind"][] = [...new Set(FAULTS.map(([, { kind }]) => kind))];

const trouble = fc.record({
  fault: fc.oneof(...FAULTS.map(([weight, fault]) => ({ weight, arbitrary: fc.constant(fault) }))),
  on: weighted({ mutation: 3, reads: 1, anything: 1 }),
  times: fc.constantFrom(1, 1, 1, 2, 6),
});

const common = {
  client: fc.constantFrom(0, 1),
  /** Which of the newest sandboxes, snapshots, keys or references. */
  pick: fc.nat(2),
  /** How long until the next step: until every call has settled, or in milliseconds. */
  next: fc.constantFrom("settled" as const, 0, 0, 0, 2, 12),
};

const call = fc.record({
  call: weighted(CALL_WEIGHTS),
  ...common,
  trouble: oneIn(5, trouble),
  abortAfterMs: oneIn(10, fc.constantFrom(0, 1, 3, 8, 20, 60)),
});
const event = fc.record({ event: weighted(EVENT_WEIGHTS), ...common });

const options = fc.record({
  reconcileSeconds: fc.constantFrom(0.3, 0.3, 0),
  retryRefusals: fc.boolean(),
});

export const histories = (maxLength: number) =>
  fc.record({
    /** On Daytona, a VM in place of a container. */
    vm: fc.boolean(),
    options: fc.tuple(options, options),
    steps: fc.array(fc.oneof({ weight: 14, arbitrary: call }, { weight: 1, arbitrary: event }), {
      maxLength,
      size: "max",
    }),
  });

type Drawn<Arbitrary> = Arbitrary extends fc.Arbitrary<infer Value> ? Value : never;
export type CallStep = Drawn<typeof call>;
export type EventStep = Drawn<typeof event>;
export type History = Drawn<ReturnType<typeof histories>>;
