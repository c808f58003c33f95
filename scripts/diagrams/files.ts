// Every file that is made from the statecharts, by its path from the package's root.
import { boatAdapter } from "../../src/boat.js";
import { boxdAdapter } from "../../src/boxd.js";
import { daytonaAdapter } from "../../src/daytona.js";
import { localAdapter } from "../../src/local.js";
import type { Layout } from "../../src/diagram/layout.js";
import { mermaid } from "../../src/diagram/mermaid.js";
import { KINDS, outlineOf } from "../../src/diagram/outline.js";
import { operationSteps } from "../../src/diagram/steps.js";
import { titledSvg } from "../../src/diagram/svg.js";
import { offers } from "../../src/machines/offered.js";
import { layOut, layOutGroups } from "./lay-out.js";

const ADAPTERS = [daytonaAdapter, boatAdapter, boxdAdapter, localAdapter];
/** The charts of processes and operations are the same on every provider. */
const VARYING = ["sandbox", "snapshot", "volume", "image"];

function layoutsModule(layouts: Record<string, Layout>): string {
  const member = (name: string, record: object): string[] => [
    `    ${name}: {`,
    ...Object.entries(record).map(([key, value]) => `      "${key}": ${JSON.stringify(value)},`),
    "    },",
  ];
  return [
    "// Written by `npm run diagrams`. Do not edit.",
    'import type { ActorKind } from "../contract/states.js";',
    'import type { Layout } from "./layout.js";',
    "",
    'export const layouts: Readonly<Record<ActorKind | "steps", Layout>> = {',
    ...Object.entries(layouts).flatMap(([kind, { size, boxes, arrows }]) => [
      `  "${kind}": {`,
      `    size: ${JSON.stringify(size)},`,
      ...member("boxes", boxes),
      ...member("arrows", arrows),
      "  },",
    ]),
    "};\n",
  ].join("\n");
}

function index(files: ReadonlyMap<string, string>): string {
  const links = (path: string): string =>
    files.has(`diagrams/${path}.svg`) ? `[SVG](${path}.svg), [Mermaid](${path}.mmd)` : "";
  const rows = [...KINDS, "operation-steps"].map((kind) => [
    kind,
    links(kind),
    ...ADAPTERS.map(({ name }) => links(`${name}/${kind}`)),
  ]);
  const heading = ["Chart", "In full", ...ADAPTERS.map(({ name }) => name)];
  return [
    "# Diagrams\n",
    "`npm run diagrams` writes this folder from the statecharts and from what each adapter declares.",
    "[Diagrams](../docs/diagrams.md) says how to read them.\n",
    "![The statechart of a sandbox](sandbox.svg)\n",
    ...[heading, heading.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`),
    "",
  ].join("\n");
}

export async function diagramFiles(): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const layouts: Record<string, Layout> = {};
  for (const kind of KINDS) {
    const outline = outlineOf(kind);
    const layout = (layouts[kind] = await layOut(outline));
    files.set(`diagrams/${kind}.svg`, titledSvg(kind, outline, layout));
    files.set(`diagrams/${kind}.mmd`, mermaid(kind, outline));
    for (const { name, declares } of VARYING.includes(kind) ? ADAPTERS : []) {
      const offer = offers(declares, kind);
      if (!offer) continue;
      const title = `${kind} on ${name}`;
      files.set(`diagrams/${name}/${kind}.svg`, titledSvg(title, outline, layout, offer));
      files.set(`diagrams/${name}/${kind}.mmd`, mermaid(title, outline, offer));
    }
  }
  const steps = ["operation, step by step", operationSteps()] as const;
  layouts.steps = await layOutGroups(steps[1]);
  files.set("diagrams/operation-steps.svg", titledSvg(...steps, layouts.steps));
  files.set("diagrams/operation-steps.mmd", mermaid(...steps));
  files.set("diagrams/README.md", index(files));
  return files.set("src/diagram/layouts.ts", layoutsModule(layouts));
}
