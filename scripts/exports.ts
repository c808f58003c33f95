// Writes the export index and the list of public names. With --check, fails if either is stale.
import { readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { type Export, readSurface } from "./exports/surface.js";

const INDEX = "docs/exports.md";
const NAMES = "tests/package/public-names.txt";

const { check } = parseArgs({ options: { check: { type: "boolean" } } }).values;
const { paths: surface, unnamed } = readSurface();

function row({ name, kind, doc }: Export): string {
  const [firstParagraph = ""] = doc.split("\n\n");
  return `| \`${name}\` | ${kind} | ${firstParagraph.replaceAll("\n", " ").replaceAll("|", "\\|")} |`;
}

const index = [
  "# Export index",
  "",
  "Every public name, by import path. `npm run exports` generates this page from the doc comments.",
  ...surface.flatMap(({ specifier, exports }) => [
    "",
    `## \`${specifier}\``,
    "",
    "| Name | Kind | Description |",
    "| --- | --- | --- |",
    ...exports.map(row),
  ]),
];

const names = surface.flatMap(({ specifier, exports }) =>
  exports.flatMap(({ name, kind, members }) => [
    `${specifier} ${name} (${kind})`,
    ...members.map(({ path }) => `${specifier} ${name}${path}`),
  ]),
);

const undocumented = surface.flatMap(({ specifier, exports }) =>
  exports.flatMap(({ name, doc, members }) =>
    [{ path: "", doc }, ...members]
      .filter((each) => each.doc === "")
      .map(({ path }) => `${specifier} ${name}${path}`),
  ),
);

function report(problem: string, lines: readonly string[]): void {
  if (lines.length === 0) return;
  console.error([problem, ...lines].join("\n  "));
  process.exitCode = 1;
}

const without = (lines: readonly string[], others: readonly string[]): string[] =>
  lines.filter((line) => !others.includes(line));
const text = (lines: readonly string[]): string => `${lines.join("\n")}\n`;

report("These need a doc comment:", undocumented);
report("Public signatures mention these types, so export them:", unnamed);
if (check) {
  const promised = readFileSync(NAMES, "utf8").trimEnd().split("\n");
  report(
    "These public names are gone, which breaks programs that use them:",
    without(promised, names),
  );
  report(
    "These names are new. To make them public, run `npm run exports`:",
    without(names, promised),
  );
  if (readFileSync(INDEX, "utf8") !== text(index))
    report("Run `npm run exports` to update:", [INDEX]);
} else {
  writeFileSync(NAMES, text(names));
  writeFileSync(INDEX, text(index));
}
