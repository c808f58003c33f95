// Gets the package into a project outside the checkout, in each way that a user might.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { tempRoot } from "../support/local.js";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));
export const tool = (name: string) => join(CHECKOUT, "node_modules/.bin", name);

/** `npm run` exports settings, such as its prefix, that would point a nested npm at the checkout. */
const userEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_(registry|cache)$)|VITEST|NODE_PATH)/.test(name),
  ),
);

/** Gives a program's stdout. If it fails, the error holds both of its streams. */
export async function run(cwd: string, [file = "", ...args]: string[], env = {}) {
  try {
    return (await promisify(execFile)(file, args, { cwd, env: { ...userEnv, ...env } })).stdout;
  } catch (error) {
    const failure = error as Error & { stdout: string };
    throw Object.assign(failure, { message: failure.message + failure.stdout });
  }
}

export function link(project: string, name: string) {
  const path = join(project, "node_modules", name);
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(join(CHECKOUT, "node_modules", name), path);
}

/** The work tree as a fresh clone has it, so that building there disturbs nothing here. */
function copyOfCheckout() {
  const copy = tempRoot();
  const isIgnored = /^(node_modules|dist|\..*(cache|git|samples).*|.*\.generated\.ts)$/;
  const filter = (path: string) =>
    path === CHECKOUT || basename(path) === ".gitignore" || !isIgnored.test(basename(path));
  cpSync(CHECKOUT, copy, { recursive: true, filter });
  return copy;
}

export async function pack() {
  const copy = copyOfCheckout();
  symlinkSync(join(CHECKOUT, "node_modules"), join(copy, "node_modules"));
  await run(copy, ["npm", "pack"]);
  return join(
    copy,
    readdirSync(copy).find((name) => name.endsWith(".tgz"))!,
  );
}

export async function gitUrl() {
  const copy = copyOfCheckout();
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]])
    await run(copy, [...git, ...args]);
  return `git+${pathToFileURL(copy).href}`;
}

function emptyProject() {
  const project = tempRoot();
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  return project;
}

export async function npmInstall(...sources: string[]) {
  const project = emptyProject();
  await run(project, ["npm", "install", "--no-audit", "--no-fund", ...sources]);
  return project;
}

/** What `npm install` would make of the packed file, with the locked versions and no network. */
export async function unpack(tarball: string) {
  const project = emptyProject();
  const home = join(project, "node_modules/beachside");
  mkdirSync(home, { recursive: true });
  await run(home, ["tar", "--extract", "--strip-components=1", "--file", tarball]);
  const { packages } = readJson(CHECKOUT, "package-lock.json");
  for (const [path, { dev, devOptional }] of Object.entries<Record<string, boolean>>(packages)) {
    if (path && !dev && !devOptional)
      cpSync(join(CHECKOUT, path), join(project, path), { recursive: true });
  }
  mkdirSync(join(project, "node_modules/.bin"));
  const { bin } = readJson(home, "package.json");
  symlinkSync(join(home, bin.beachside), join(project, "node_modules/.bin/beachside"));
  return project;
}

/** A copy of a project that also has every optional peer. */
export function withPeers(project: string) {
  const copy = tempRoot();
  cpSync(project, copy, { recursive: true, verbatimSymlinks: true });
  for (const peer of Object.keys(readJson(CHECKOUT, "package.json").peerDependencies))
    link(copy, peer);
  return copy;
}
