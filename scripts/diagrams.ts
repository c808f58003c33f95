// Writes diagrams/ and the layouts that ship with the package. With --check it only compares them.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { diagramFiles } from "./diagrams/files.js";

const { values } = parseArgs({ options: { check: { type: "boolean" } } });
const files = await diagramFiles();

const isCurrent = (path: string, text: string): boolean =>
  existsSync(path) && readFileSync(path, "utf8").replaceAll("\r\n", "\n") === text;
const changed = [...files].filter(([path, text]) => !isCurrent(path, text));
const leftOver = (existsSync("diagrams") ? readdirSync("diagrams", { recursive: true }) : [])
  .map((path) => join("diagrams", String(path)))
  .filter((path) => /\.(svg|mmd)$/.test(path) && !files.has(path));

if (values.check) {
  const stale = [...changed.map(([path]) => path), ...leftOver];
  if (stale.length > 0) {
    console.error(`Out of date: ${stale.join(", ")}\nRun: npm run diagrams`);
    process.exitCode = 1;
  }
} else {
  for (const path of leftOver) rmSync(path);
  for (const [path, text] of changed) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  console.log(`Wrote ${changed.length} of ${files.size} files.`);
}
