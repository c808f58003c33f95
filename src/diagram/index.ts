import * as z from "zod";
import type { Declaration } from "../contract/declaration.js";
import { UnsupportedFeatureError } from "../contract/errors.js";
import { parse } from "../contract/parse.js";
import type { ActorKind } from "../contract/states.js";
import { offers } from "../machines/offered.js";
import { layouts } from "./layouts.js";
import { mermaid } from "./mermaid.js";
import { KINDS, outlineOf } from "./outline.js";
import { operationSteps } from "./steps.js";
import { titledSvg } from "./svg.js";

/** The format of a diagram, and the adapter to draw it for. */
export interface DiagramOptions {
  /** Defaults to `svg`. */
  readonly format?: "svg" | "mermaid" | undefined;
  /** For `operation`: gives each nested state a box of its own. Other charts always name theirs. */
  readonly nested?: boolean | undefined;
  /** A definition, such as `daytonaAdapter`. What it lacks is faded in SVG and left out of Mermaid. */
  readonly adapter?: { readonly name: string; readonly declares: Declaration } | undefined;
}

const optionsSchema = z.strictObject({
  format: z.enum(["svg", "mermaid"]).default("svg"),
  nested: z.boolean().optional(),
  adapter: z
    .custom<NonNullable<DiagramOptions["adapter"]>>(
      (value) => typeof value === "object" && value !== null && "declares" in value,
      "expected an adapter's definition, such as daytonaAdapter, or the .adapter of a factory's result",
    )
    .optional(),
});

/** A picture of one kind's statechart, as the text of an SVG file or of a Mermaid diagram. */
export function diagramOf(kind: ActorKind, options: DiagramOptions = {}): string {
  parse(z.enum(KINDS), kind, "kind");
  const { format, adapter, nested } = parse(optionsSchema, options, "diagram options");
  if (nested && kind === "operation") {
    const steps = ["operation, step by step", operationSteps()] as const;
    return format === "svg" ? titledSvg(...steps, layouts.steps) : mermaid(...steps);
  }
  const outline = outlineOf(kind);
  const offer = adapter && offers(adapter.declares, kind);
  if (adapter && !offer) {
    throw new UnsupportedFeatureError(
      `The ${adapter.name} adapter has no ${kind} lifecycle to draw.`,
    );
  }
  const title = adapter ? `${kind} on ${adapter.name}` : kind;
  return format === "svg"
    ? titledSvg(title, outline, layouts[kind], offer)
    : mermaid(title, outline, offer);
}
