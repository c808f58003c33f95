import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Beachside, type SandboxHandle } from "beachside";
import type { LocalOptions } from "beachside/local";
import { build } from "esbuild";
import { expect, onTestFinished } from "vitest";
import { buildRoot, localSetup } from "../support/local.js";

export const ISOLATIONS = ["bubblewrap", "none"] as const;

export async function connect(config?: LocalOptions) {
  const client = await Beachside.connect(localSetup(config));
  onTestFinished(() => client.close());
  return client;
}

export const sh = (script: string) => ({ command: { kind: "shell" as const, script } });

export async function output(box: SandboxHandle, script: string) {
  return (await box.exec(sh(script))).stdoutText();
}

export function eventually<T>(read: () => T | Promise<T>) {
  return expect.poll(read, { timeout: 90_000, interval: 50 });
}

/** A `sleep` argument that no other process on the host has. */
export const uniqueSeconds = () => `9${randomInt(1e8, 1e9)}`;

/** The host's live processes whose command line holds the text, as their one-letter states. */
export function processStates(text: string) {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        if (!readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(text)) return [];
        return readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)![0]!;
      } catch {
        return [];
      }
    });
}

export const sleepers = (seconds: string) => processStates(`sleep\0${seconds}`);

/** Starts a `sleep` that has left its command's session. Returns its argument. */
export async function startDaemon(box: SandboxHandle) {
  const seconds = uniqueSeconds();
  await output(box, `setsid sleep ${seconds} >/dev/null 2>&1 &`);
  await eventually(() => sleepers(seconds)).toEqual(["S"]);
  return seconds;
}

export function sandboxDirectory(root: string, id: string, isolation = "bubblewrap") {
  return join(root, isolation, "sandboxes", ...id.split("-"));
}

/** Everything under a root but its fixed directories. */
export function leftovers(root: string, isolation = "bubblewrap") {
  return ["sandboxes", "snapshots", "volumes", "scratch"].flatMap((shelf) =>
    readdirSync(join(root, isolation, shelf)),
  );
}

let bundle: Promise<string> | undefined;

async function buildClient() {
  const directory = buildRoot();
  const outfile = join(directory, "client.mjs");
  const entryPoints = [fileURLToPath(new URL("client.ts", import.meta.url))];
  await build({ entryPoints, outfile, bundle: true, platform: "node", format: "esm" });
  for (const path of [directory, outfile]) chmodSync(path, 0o755);
  return outfile;
}

/** What goes before a program to run it in new namespaces, once some lines have set them up. */
export function unshared(kinds: string | string[], lines: string[]) {
  const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  return [
    "unshare",
    ...[kinds].flat(),
    ...asRoot,
    "sh",
    "-ec",
    [...lines, 'exec "$@"'].join("\n"),
    "sh",
  ];
}

/** Runs a job of client.ts in a process of its own. */
export async function startClient(
  job: string,
  input: object,
  {
    node = process.execPath,
    behind = [],
    ...options
  }: { node?: string; behind?: string[]; uid?: number; gid?: number; descriptor?: number } = {},
) {
  const [program, ...args] = [...behind, node, await (bundle ??= buildClient())];
  const child = spawn(program, [...args, job, JSON.stringify(input)], {
    ...options,
    cwd: "/",
    stdio: ["pipe", "pipe", "inherit", ...Array(40).fill("ignore"), options.descriptor ?? "ignore"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child as typeof child & { stdin: object; stdout: object };
}

/** What the job returned, once its process has exited by itself. */
export async function runClient(...args: Parameters<typeof startClient>) {
  const child = await startClient(...args);
  child.stdin.end();
  const [printed, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  expect(code).toBe(0);
  return JSON.parse(printed);
}
