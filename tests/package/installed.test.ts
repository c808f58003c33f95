// The package as its users get it. `npm run check:package` adds what needs the network: real
// installs, from the packed file and from git, and a second Node. It also adds the slowest check.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { cpSync, lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { SimulatorAction } from "beachside/simulators";
import { build, type BuildOptions } from "esbuild";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { tempRoot } from "../support/local.js";
import { type CloudName, CLOUDS, startSimulator } from "../support/providers.js";
import {
  gitUrl,
  link,
  npmInstall,
  pack,
  readJson,
  run,
  tool,
  unpack,
  withPeers,
} from "./install.js";

const node = process.execPath;
const { CURRENT_NODE } = process.env;
const RUNTIMES = Object.entries({
  Node: node,
  Bun: tool("bun"),
  ...(CURRENT_NODE && { "the current Node": CURRENT_NODE }),
});
const INSTALL_MS = 900_000;

const IMPORT_PATHS = Object.keys(manifest.exports)
  .filter((path) => path !== "./package.json")
  .map((path) => `beachside${path.slice(1)}`);
/** It runs only inside vitest, which `require` cannot load. */
const TESTING = "beachside/adapter/testing";

let tarball: string;
let plain: string;
let complete: string;

beforeAll(async () => {
  tarball = await pack();
  plain = await unpack(tarball);
  complete = withPeers(plain);
}, INSTALL_MS);

/** Compiles a program of ./consumer inside a project, and gives the result's path. */
async function compile(project: string, name: string, options: BuildOptions = {}) {
  const { format = "esm", outdir = project } = options;
  const source = join(project, `${name}.ts`);
  const outfile = join(outdir, `${name}.${format === "esm" ? "mjs" : "cjs"}`);
  cpSync(new URL(`consumer/${name}.ts`, import.meta.url), source);
  await build({
    ...options,
    entryPoints: [source],
    outdir: undefined,
    outfile,
    format,
    platform: "node",
    target: "node20",
  });
  return outfile;
}

const evaluate = (project: string, code: string) =>
  run(project, [node, "--input-type=module", "--eval", code]);
const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => join(folder, path));

const installs: [string, () => Promise<string>][] = CURRENT_NODE
  ? [
      ["installed from the packed file", () => npmInstall(tarball)],
      ["installed from a git URL", async () => npmInstall(await gitUrl())],
    ]
  : [["unpacked beside its locked dependencies", async () => plain]];

// Outside the ranges that Beachside works with, as in a project that uses neither bridge.
if (CURRENT_NODE) {
  it("installs beside ai 6 and vitest 3, and runs a command", { timeout: INSTALL_MS }, async () => {
    const project = await npmInstall("ai@6", "vitest@3");
    await run(project, ["npm", "install", "--no-audit", "--no-fund", tarball]);
    const majors = ["ai", "vitest"].map((peer) =>
      parseInt(readJson(project, "node_modules", peer, "package.json").version),
    );
    expect(majors).toEqual([6, 3]);
    expect(await run(project, [node, await compile(project, "job"), tempRoot()])).toBe("42\n");
  });

  it("installs globally with the MCP SDK, and serves", { timeout: INSTALL_MS }, async () => {
    const prefix = tempRoot();
    const packages = [tarball, "@modelcontextprotocol/server@2"];
    await run(prefix, ["npm", "install", "--global", "--prefix", prefix, ...packages]);
    const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`;
    const script = `{ echo '${hello}'; until [ -s reply ]; do sleep 0.1; done; } | bin/beachside mcp >reply; cat reply`;
    const home = { HOME: tempRoot(), XDG_STATE_HOME: "" };
    expect(await run(prefix, ["timeout", "120", "sh", "-c", script], home)).toContain("serverInfo");
  });
}

it("accepts any version of a peer at install, and names one that is too old on use", async () => {
  expect(new Set(Object.values(manifest.peerDependencies))).toEqual(new Set(["*"]));
  const project = await unpack(tarball);
  const peer = join(project, "node_modules/deepagents");
  mkdirSync(peer);
  writeFileSync(join(peer, "package.json"), '{ "name": "deepagents", "version": "1.9.0" }');
  const use = 'await (await import("beachside/deepagents")).sandboxBackend({})';
  await expect(evaluate(project, use)).rejects.toThrow("deepagents 1.9.0 is installed");
});

describe.each(installs)("%s", (_, install) => {
  let project: string;
  beforeAll(async () => void (project = await install()), INSTALL_MS);

  describe.each(RUNTIMES)("on %s", (_, runtime) => {
    it.each(["esm", "cjs"] as const)(
      "runs a command in a sandbox from a program built as %s",
      async (format) => {
        const program = await compile(project, "job", { format });
        expect(await run(project, [runtime, program, tempRoot()])).toBe("42\n");
      },
    );
  });

  it("runs its command line", async () => {
    const beachside = join(project, "node_modules/.bin/beachside");
    const home = { HOME: tempRoot(), XDG_STATE_HOME: "" };
    expect(await run(project, [beachside, "--version"])).toBe(`${manifest.version}\n`);
    await expect(
      run(project, [beachside, "run", "--", "sh", "-c", "printf hi; exit 3"], home),
    ).rejects.toMatchObject({ code: 3, stdout: "hi" });
  });

  it("takes under 15 MiB and 20 packages, with no install script or native build", () => {
    const files = filesIn(join(project, "node_modules"));
    const packages = files.filter((path) =>
      /node_modules\/(@[^/]+\/)?[^/]+\/package\.json$/.test(path),
    );
    const bytes = files
      .map((path) => lstatSync(path))
      .reduce((sum, stat) => sum + (stat.isFile() ? stat.size : 0), 0);
    console.log(`${packages.length} packages, ${(bytes / 2 ** 20).toFixed(1)} MiB`);
    expect(packages.length).toBeGreaterThan(Object.keys(manifest.dependencies).length);
    expect(packages.length).toBeLessThan(20);
    expect(bytes).toBeLessThan(15 * 2 ** 20);
    const scripts = packages.flatMap((path) => Object.keys(readJson(path).scripts ?? {}));
    expect(scripts.filter((name) => /^(pre|post)?install$/.test(name))).toEqual([]);
    expect(files.filter((path) => /(\.node|binding\.gyp)$/.test(path))).toEqual([]);
  });
});

describe.each(RUNTIMES)("on %s", (_, runtime) => {
  it("gives exactly the listed values at each import path, by import and by require, with no peer", async () => {
    const listed = readFileSync(new URL("public-names.txt", import.meta.url), "utf8");
    const values = [...listed.matchAll(/^(\S+) (\w+) \((?!type)/gm)];
    const paths = IMPORT_PATHS.filter((path) => path !== TESTING);
    const expected = paths.map((path) =>
      values
        .filter((value) => value[1] === path)
        .map((value) => value[2]!)
        .sort(),
    );
    writeFileSync(
      join(plain, "names.cjs"),
      `const paths = ${JSON.stringify(paths)};
      const required = paths.map((path) => require(path));
      const names = (modules) => modules.map((module) => Object.keys(module).sort());
      Promise.all(paths.map((path) => import(path))).then((imported) =>
        console.log(JSON.stringify([names(required), names(imported)])));`,
    );
    expect(JSON.parse(await run(plain, [runtime, "names.cjs"]))).toEqual([expected, expected]);
  });
});

// The rest of the suite shows this for the Node that runs it.
describe.each(RUNTIMES.filter(([, runtime]) => runtime !== node))("on %s", (_, runtime) => {
  it.each(CLOUDS)("sends %s each mutation once when a reused connection drops", async (name) => {
    const { simulator, argument } = await simulate(name);
    let connections = 0;
    const count = () => connections++;
    subscribe("net.server.socket", count);
    onTestFinished(() => void unsubscribe("net.server.socket", count));
    // Strikes nothing. It notes how many connections had been opened when each request came.
    const opened: number[] = [];
    simulator.inject({
      kind: "drop-before",
      when: ({ sequence }) => (opened[sequence] = connections) < 0,
    });
    const mutations: SimulatorAction[] = ["create", "suspend", "destroy"];
    for (const action of mutations) simulator.inject({ kind: "drop-after", action });

    const program = await compile(complete, "cloud-job");
    expect(await run(complete, [runtime, program, argument])).toBe(`${name} ran deleted\n`);
    const sent = simulator.requests.filter(({ action }) => mutations.includes(action));
    expect(sent).toMatchObject(mutations.map((action) => ({ action, fault: "drop-after" })));
    // The pool may choose a new connection for any one of them.
    const reused = sent.filter(({ sequence }) => opened[sequence] === opened[sequence - 1]);
    expect(reused).not.toEqual([]);
    expect(connections).toBeGreaterThan(mutations.length);
  });
});

async function simulate(name: CloudName) {
  const simulator = await startSimulator(name, { transitionMs: 1 });
  onTestFinished(() => simulator.close());
  const { credentials, config } = simulator.adapter();
  return {
    simulator,
    argument: JSON.stringify({ [name]: { ...(credentials as object), ...(config as object) } }),
  };
}

describe.each(["esm", "cjs"] as const)(
  "bundled by esbuild as %s, with no node_modules beside it",
  (format) => {
    const bundle = (project: string, name: string) =>
      compile(project, name, { bundle: true, format, outdir: tempRoot() });

    it("runs a command in a local sandbox", async () => {
      const program = await bundle(plain, "job");
      expect(await run(dirname(program), [node, program, tempRoot()])).toBe("42\n");
    });

    it("reaches each cloud provider", async () => {
      const program = await bundle(complete, "cloud-job");
      const simulated = await Promise.all(CLOUDS.map(simulate));
      const all = Object.assign({}, ...simulated.map(({ argument }) => JSON.parse(argument)));
      expect(await run(dirname(program), [node, program, JSON.stringify(all)])).toBe(
        CLOUDS.map((name) => `${name} ran deleted\n`).join(""),
      );
    });
  },
);

it("loads no provider, simulator or bridge for the main import", async () => {
  const { metafile } = await build({
    stdin: { contents: 'export * from "beachside";', resolveDir: plain },
    absWorkingDir: plain,
    bundle: true,
    metafile: true,
    write: false,
    platform: "node",
    ignoreAnnotations: true,
  });
  const inputs = Object.keys(metafile.inputs);
  // The build heads each source file's code with its path.
  const code = inputs
    .filter((path) => path.includes("/beachside/"))
    .map((path) => readFileSync(join(plain, path), "utf8"));
  const folders = new Set(code.join("").match(/(?<=^\/\/ src\/)\w+(?=\/)/gm));
  const packages = new Set(
    inputs.flatMap((path) => path.match(/(?<=node_modules\/)(@[^/]+\/)?[^/]+/)?.[0] ?? []),
  );
  expect([...folders].sort()).toEqual([
    "actors",
    "api",
    "contract",
    "fleets",
    "machines",
    "transfers",
  ]);
  expect([...packages].sort()).toEqual([
    "beachside",
    "eventemitter3",
    "ignore",
    "modern-tar",
    "p-queue",
    "p-timeout",
    "xstate",
  ]);
});

it.each([
  [
    "@boxd-sh/sdk",
    'await Beachside.connect((await import("beachside/boxd")).boxd({ apiKey: "key", org: "org", network: "internet", endpoint: "http://127.0.0.1:1" }))',
  ],
  ["@boxd-sh/sdk", 'await (await import("beachside/simulators")).startBoxdSimulator()'],
  ["deepagents", 'await (await import("beachside/deepagents")).sandboxBackend({})'],
  ["--save-dev vitest", `await import("${TESTING}")`],
])("says to install %s when it is missing (%#)", async (peer, use) => {
  const code = `import { Beachside } from "beachside"; try { ${use} } catch (error) { console.log(error.message) }`;
  expect(await evaluate(plain, code)).toContain(`npm install ${peer}`);
});

it("says to install the MCP SDK when `beachside mcp` lacks it", async () => {
  const mcp = run(plain, [join(plain, "node_modules/.bin/beachside"), "mcp"], {
    HOME: tempRoot(),
    XDG_STATE_HOME: "",
  });
  await expect(mcp).rejects.toThrow("npm install @modelcontextprotocol/server");
});

describe("its declarations", () => {
  async function typeErrors(project: string, paths: string[]) {
    link(project, "@types/node");
    const imports = paths.map((path, index) => `export * as path${index} from "${path}";\n`);
    writeFileSync(join(project, "all.ts"), imports.join(""));
    cpSync(new URL("consumer", import.meta.url), project, { recursive: true });
    const compilerOptions = {
      target: "ES2022",
      module: "NodeNext",
      lib: ["ES2022"],
      types: ["node"],
      strict: true,
      exactOptionalPropertyTypes: true,
      noUncheckedIndexedAccess: true,
      skipLibCheck: false,
      noEmit: true,
    };
    writeFileSync(
      join(project, "tsconfig.json"),
      JSON.stringify({ compilerOptions, include: ["*.ts"] }),
    );
    const output = await run(project, [tool("tsc"), "--pretty", "false"]).catch(
      (error) => error.stdout || error.message,
    );
    return (output as string).split("\n").filter((line) => /^\S/.test(line));
  }

  it("compile under the strictest settings, with no peer installed", async () => {
    // These three hand out another package's types.
    const paths = IMPORT_PATHS.filter((path) => !/\/(ai|deepagents|machines)$/.test(path));
    expect(await typeErrors(plain, paths)).toEqual([]);
  });

  if (CURRENT_NODE) {
    it("add no error of their own when every peer is installed", async () => {
      const errors = await typeErrors(complete, IMPORT_PATHS);
      // XState and the peers, which are links out of the project, are not this strict themselves.
      expect(errors.filter((line) => !/^(\.\.|node_modules\/xstate)\//.test(line))).toEqual([]);
    });
  }

  it("keep their doc comments", () => {
    const declared = readFileSync(
      join(plain, "node_modules/beachside/dist/types/api/sandbox/handle.d.ts"),
      "utf8",
    );
    expect(declared).toMatch(/\/\*\* Runs a command.*\*\/\s+exec\(/);
  });
});

it("passes publint", async () => {
  expect(await run(plain, [tool("publint"), "run", tarball, "--strict"])).toContain("All good");
});

it("passes attw", async () => {
  expect(
    await run(plain, [tool("attw"), tarball, "--profile", "esm-only", "--no-definitely-typed"]),
  ).toContain("beachside/local");
});
