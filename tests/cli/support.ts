import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { buildSync } from "esbuild";
import { vi } from "vitest";
import { buildRoot, localSetup, tempRoot } from "../support/local.js";

/** Split into chunks as it ships, but with zod and the like inside, so that each start costs less. */
function bundle() {
  const outdir = buildRoot();
  symlinkSync(resolve("node_modules"), join(outdir, "node_modules"));
  writeFileSync(join(outdir, "package.json"), '{ "type": "module" }');
  buildSync({
    entryPoints: ["src/bin.ts"],
    outdir,
    bundle: true,
    splitting: true,
    external: [
      "undici",
      "ws",
      "commander",
      "eventemitter3",
      "@boxd-sh/sdk",
      "@modelcontextprotocol/*",
    ],
    format: "esm",
    platform: "node",
    target: "node20.19",
    tsconfig: "tsconfig.build.json",
  });
  return join(outdir, "bin.js");
}

export const BIN = bundle();

export const until = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 100_000, interval: 100 });

/** Someone with a directory and local sandboxes of their own, and no keys but those in `variables`. */
export function user(variables: Record<string, string> = {}, flags: string[] = []) {
  const cwd = tempRoot();
  const state = tempRoot();
  const setup = localSetup({ root: join(state, "beachside") });
  // Keeps `doctor` from an engine that this computer may have.
  const DOCKER_HOST = `unix://${state}/no-engine.sock`;
  const env = {
    PATH: process.env.PATH,
    HOME: cwd,
    XDG_STATE_HOME: state,
    DOCKER_HOST,
    ...variables,
  };

  /** In a process group of its own, as a shell's job is. */
  function start(...args: string[]) {
    const child = spawn(process.execPath, [BIN, ...flags, ...args], { cwd, env, detached: true });
    const [out, err]: [Buffer[], Buffer[]] = [[], []];
    child.stdout.on("data", (chunk) => out.push(chunk));
    child.stderr.on("data", (chunk) => err.push(chunk));
    child.stdin.on("error", () => undefined);
    const stdout = () => Buffer.concat(out).toString();
    const stderr = () => Buffer.concat(err).toString();
    const ended = once(child, "close").then(([code, signal]) => ({
      code,
      signal,
      stdout: stdout(),
      stderr: stderr(),
    }));
    return { child, ended, stdout, stderr, bytes: () => Buffer.concat(out) };
  }

  function run(...args: string[]) {
    const { child, ended } = start(...args);
    child.stdin.end();
    return ended;
  }

  /** The output of a command that must succeed in silence. */
  async function ok(...args: string[]) {
    const { code, stdout, stderr } = await run(...args);
    if (code !== 0 || stderr) throw new Error(`${args.join(" ")} exited with ${code}: ${stderr}`);
    return stdout.trimEnd();
  }

  const json = async (...args: string[]) => JSON.parse(await ok(...args, "--json"));
  return { cwd, env, setup, start, run, ok, json };
}

/** A real terminal, on a tmux server of its own, at a `host$` prompt where `beachside` is a command. */
export function terminal({ cwd, env }: ReturnType<typeof user>) {
  const directory = tempRoot();
  const script = (name: string, body: string) =>
    writeFileSync(join(directory, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  script("beachside", `echo $$ >pid; exec '${process.execPath}' '${BIN}' "$@"`);
  script("xdg-open", 'printf %s "$1" >opened');
  const options = {
    cwd,
    env: { ...env, PATH: `${directory}:${env.PATH}`, DISPLAY: "none", LANG: "C.UTF-8" },
    encoding: "utf8",
  } as const;
  const tmux = (...args: string[]) =>
    execFileSync("tmux", ["-S", join(directory, "socket"), "-f", "/dev/null", ...args], options);
  tmux("new-session", "-d", "-x", "100", "-y", "40", "env", "PS1=host$ ", "dash");
  const screen = () => tmux("capture-pane", "-p", "-J", "-S", "-");
  return {
    tmux,
    screen,
    type: (line: string) => tmux("send-keys", "-l", `${line}\r`),
    shows: (pattern: RegExp) =>
      until(() => {
        const text = screen();
        if (!pattern.test(text)) throw new Error(`No ${pattern} on the screen:\n${text}`);
      }),
    [Symbol.dispose]: () => void tmux("kill-server"),
  };
}
