import type { Counts } from "./counts.js";

const GROUPS = [
  "histories",
  "calls",
  "outcomes",
  "outcome unknown",
  "excused",
  "faults struck",
  "events",
  "effects",
  "final recoveries",
  "recovered twice",
  "requests",
  "seconds",
  "failed histories",
];
/** In a run of at least `ENOUGH_CALLS`, each kind of call must succeed once in this many calls. */
const RAREST = 3000;
const ENOUGH_CALLS = 50_000;

export function print(totals: Counts) {
  const resolved = totals.of("resolved");
  const waited = totals.of("milliseconds waited");
  for (const group of GROUPS) {
    console.log(`\n${group}: ${totals.total(group)}`);
    for (const [name, times] of Object.entries(totals.of(group)).sort(([, a], [, b]) => b - a)) {
      const share =
        group === "calls"
          ? ` (${resolved[name] ?? 0} resolved, ${Math.round((waited[name] ?? 0) / times)} ms each)`
          : "";
      console.log(`${String(times).padStart(9)}  ${name}${share}`);
    }
  }
}

export function problemsIn(totals: Counts) {
  const calls = totals.total("calls");
  const resolved = totals.of("resolved");
  const rare = Object.keys(totals.of("calls")).filter(
    (kind) => calls >= ENOUGH_CALLS && (resolved[kind] ?? 0) < calls / RAREST,
  );
  const failed = totals.total("failed histories");
  return [
    ...rare.map((kind) => `"${kind}" was barely tried.`),
    ...(failed
      ? [`${failed} histories failed. To replay one: --provider P --seed N --replay`]
      : []),
  ];
}
