import type { Arrow, Box } from "./outline.js";

export type Point = readonly [x: number, y: number];
export type Rectangle = readonly [x: number, y: number, width: number, height: number];

/** Where an outline's parts go. Worked out at build time, because the layout engine is too big to ship. */
export interface Layout {
  readonly size: Point;
  /** By state, and the frame. */
  readonly boxes: Readonly<Record<string, Rectangle>>;
  /** By `nameOf` the arrow. `label` is the centre of its text. */
  readonly arrows: Readonly<Record<string, { points: readonly Point[]; label?: Point }>>;
}

/** The small text under a state's name. */
export function stepsIn({ steps }: Box): string {
  return steps.join(" · ");
}

/** A nested state is drawn inside its parent, and so needs only its own name. */
export function titleOf({ state }: Box): string {
  return state.split(".").at(-1) ?? state;
}

export function nameOf({ from, to }: Arrow): string {
  return `${from} > ${to}`;
}

/** Text is not measured, so this allows for the widest common font. */
export function labelWidth(label: string): number {
  return Math.round(label.length * 6.6) + 6;
}
