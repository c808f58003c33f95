// Turns samples into rows of a Markdown table.
import type { Name } from "./contenders/contender.js";
import type { Stage } from "./stage.js";

export type Samples = Record<Name, readonly number[]>;

export interface Row {
  readonly measure: string;
  readonly beachside: string;
  readonly sdk?: string;
  readonly ratio?: string;
  readonly target?: string;
  readonly met?: boolean;
}

export type Measure = (stage: Stage) => Promise<Row[]>;

export const HEAD = `| Measure | Beachside | SDK, or as named | Ratio | Target | Result |
| --- | --- | --- | --- | --- | --- |`;

export function line({ measure, beachside, sdk, ratio, target, met }: Row): string {
  const result = target && (met ? "met" : "**missed**");
  return `| ${[measure, beachside, sdk, ratio, target, result].join(" | ")} |`;
}

export function quantile(samples: readonly number[], share: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * share;
  const [below = NaN, above = NaN] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

export const figure = (value: number): string => value.toFixed(Math.abs(value) < 100 ? 1 : 0);

/** The median, and the range of the middle half. */
export function summary(samples: readonly number[], unit: string): string {
  const [low, median, high] = [0.25, 0.5, 0.75].map((share) => figure(quantile(samples, share)));
  return `${median} ${unit} (${low}–${high})`;
}

export function compared(measure: string, samples: Samples, unit: string, most: number): Row {
  const ratio = quantile(samples.beachside, 0.5) / quantile(samples.sdk, 0.5);
  return {
    measure,
    beachside: summary(samples.beachside, unit),
    sdk: summary(samples.sdk, unit),
    ratio: ratio.toFixed(2),
    target: `≤ ${most}×`,
    met: ratio <= most,
  };
}
