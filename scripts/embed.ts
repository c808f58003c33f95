// Turns each `embedded/` or `runtime/` folder in src into a `.generated.ts` beside it. Scripts stay
// real files that linters read, yet survive a bundler that copies nothing but JavaScript.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

const source = fileURLToPath(new URL("../src", import.meta.url));

function embed(folder: string): void {
  const files = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => [entry.name, readFileSync(join(folder, entry.name), "utf8")] as const);
  const names = files.map(([name]) => JSON.stringify(name)).join(" | ");
  const body = JSON.stringify(Object.fromEntries(files), null, 2);
  const module = `export const embedded: Record<${names}, string> = ${body};\n`;
  const target = `${folder}.generated.ts`;
  if (!existsSync(target) || readFileSync(target, "utf8") !== module) writeFileSync(target, module);
}

for (const path of readdirSync(source, { recursive: true, encoding: "utf8" })) {
  if (["embedded", "runtime"].includes(basename(path))) embed(join(source, path));
}
