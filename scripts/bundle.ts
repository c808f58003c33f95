// A bundle for each import path, so that an import reads few files.
import { readdirSync } from "node:fs";
import { build } from "esbuild";
import "./embed.js";

export async function bundle(outdir: string): Promise<void> {
  await build({
    entryPoints: readdirSync("src").flatMap((name) => (name.endsWith(".ts") ? `src/${name}` : [])),
    outdir,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    packages: "external",
    format: "esm",
    platform: "node",
    target: "node20.19",
    tsconfig: "tsconfig.build.json",
  });
}
