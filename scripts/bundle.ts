// A bundle for each import path, so that an import reads few files.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { build, type Plugin } from "esbuild";
import manifest from "../package.json" with { type: "json" };
import "./embed.js";

/**
 * zod's own entry loads every locale, which takes a third of our import. The others are CommonJS and
 * `require` Node's modules, which fails in an application's ESM bundle, so they ask the process.
 */
const BUILT_IN = ["@fastify/busboy", "undici", "ws", "zod"];

const builtinsWithoutRequire: Plugin = {
  name: "builtins-without-require",
  setup(bundler) {
    bundler.onResolve({ filter: /^[a-z]/ }, ({ kind, path }) =>
      kind === "require-call" && (isBuiltin(path) || path.startsWith("node:"))
        ? { path, namespace: "builtin" }
        : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)});`,
    }));
  },
};

export async function bundle(outdir: string): Promise<void> {
  await build({
    entryPoints: readdirSync("src").flatMap((name) => (name.endsWith(".ts") ? `src/${name}` : [])),
    outdir,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).filter(
      (name) => !BUILT_IN.includes(name),
    ),
    plugins: [builtinsWithoutRequire],
    format: "esm",
    platform: "node",
    target: "node20.19",
    tsconfig: "tsconfig.build.json",
  });
  const licences = BUILT_IN.map(
    (name) => `${name}\n\n${readFileSync(join("node_modules", name, "LICENSE"), "utf8")}`,
  );
  writeFileSync(join(outdir, "LICENSES.txt"), licences.join("\n\n"));
}
