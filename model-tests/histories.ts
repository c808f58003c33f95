import fc from "fast-check";
import type { Story } from "./stories/story.js";

export const SEED = Number(process.env.SEED ?? 1);

/** Up to 60 events. Requests are made likelier and final states rarer, or most would end at once. */
export function histories({ events, noise = [] }: Story): fc.Arbitrary<string[]> {
  const weightOf = (event: string) =>
    /deleted|exited/.test(event) ? 1 : /^(un)?seen\./.test(event) ? 6 : 14;
  const choices = [...events, ...noise].map((event) => ({
    arbitrary: fc.constant(event),
    weight: weightOf(event),
  }));
  return fc.array(fc.oneof({ withCrossShrink: true }, ...choices), { maxLength: 60, size: "max" });
}
