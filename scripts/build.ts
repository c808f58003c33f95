// Builds dist/: a bundle for each import path, so that an import reads few files, and declarations.
import { execFileSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { build } from "esbuild";
import "./embed.js";

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: readdirSync("src").flatMap((name) => (name.endsWith(".ts") ? `src/${name}` : [])),
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  packages: "external",
  format: "esm",
  platform: "node",
  target: "node20.19",
  tsconfig: "tsconfig.build.json",
});
execFileSync("tsc", ["--project", "tsconfig.build.json"], { stdio: "inherit" });
