// A private copy of the built package, the simulator's process, and a way to start clients.
import { copyFile, mkdtemp, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { bundle } from "../scripts/bundle.js";
import type { ClientFunctions } from "./client.js";
import type { Account, Name } from "./contenders/contender.js";
import type { ProviderFunctions } from "./provider.js";
import { type Remote, startRemote } from "./remote.js";

const PROGRAMS = [
  "provider",
  "client",
  "calls",
  "churn",
  "trees",
  "fan-out",
  "contenders/beachside",
  "contenders/daytona-sdk",
  "contenders/e2b-sdk",
];

export type Client = Remote<ClientFunctions>;

export interface Stage extends AsyncDisposable {
  readonly provider: Remote<ProviderFunctions>;
  readonly account: Account;
  /** The compiled form of a program in this folder. */
  script(name: string): string;
  /** The file in contenders/ that wraps a library. */
  contender(name: Name): string;
  /** A new process that has imported a library and connected. */
  connected(name: Name): Promise<Client>;
}

/** Programs are compiled beside package.json, so `beachside` resolves through its export map. */
async function install(root: string): Promise<void> {
  await copyFile("package.json", join(root, "package.json"));
  await symlink(resolve("node_modules"), join(root, "node_modules"));
  await bundle(join(root, "dist"));
  await build({
    entryPoints: PROGRAMS.map((name) => `bench/${name}.ts`),
    outdir: root,
    bundle: true,
    packages: "external",
    format: "esm",
    platform: "node",
    target: "node20.19",
    tsconfig: "tsconfig.build.json",
  });
}

export async function openStage(cloud: Account["cloud"] = "daytona"): Promise<Stage> {
  const root = await mkdtemp(join(tmpdir(), "beachside-bench-"));
  const script = (name: string): string => join(root, `${name}.js`);
  await install(root);
  const provider = startRemote<ProviderFunctions>(script("provider"), [cloud]);
  const account = await provider.call("account");
  const contender = (name: Name): string => (name === "sdk" ? `${cloud}-sdk` : name);
  return {
    contender,
    provider,
    account,
    script,
    async connected(name) {
      const client = startRemote<ClientFunctions>(script("client"));
      await client.call("load", contender(name));
      await client.call("connect", account);
      return client;
    },
    async [Symbol.asyncDispose]() {
      await provider[Symbol.asyncDispose]();
      await rm(root, { recursive: true });
    },
  };
}
