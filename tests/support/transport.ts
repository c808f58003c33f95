// A GuestTransport over a shell on this machine, with a temporary home and faults on demand.
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Call, type GuestTransport, unconfirmed } from "beachside/adapter";

export const SHELLS = ["dash", "bash", "zsh", "busybox"] as const;
export type Shell = (typeof SHELLS)[number];

/** Where scripts look for their tools before they try the guest's PATH. */
const SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin";

export type Fault =
  | "replay"
  | "concurrent-replay"
  | "lost-request"
  | "lost-reply"
  | "cut-reply"
  | "noise";

export interface TransportOptions extends Partial<
  Pick<GuestTransport, "envFile" | "recordsScripts" | "objectMounts">
> {
  shell?: Shell;
  feed?: "argument" | "stdin";
  /** `busybox` is an image with nothing else in it, not even Python. */
  tools?: "system" | "busybox";
  env?: Record<string, string>;
  limits?: Partial<GuestTransport["limits"]>;
}

export const call: Call = {
  signal: new AbortController().signal,
  requestSeconds: 60,
  reconcileSeconds: 60,
};

const locate = (program: string) =>
  execFileSync("/bin/sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();

function installBusybox(directory: string) {
  const busybox = locate("busybox");
  mkdirSync(directory);
  for (const applet of execFileSync(busybox, ["--list"], { encoding: "utf8" }).trim().split("\n")) {
    symlinkSync(busybox, join(directory, applet));
  }
  return directory;
}

export function shellTransport(options: TransportOptions = {}) {
  const { shell = "dash", feed = "argument", tools = "system", env, limits, ...traits } = options;
  const root = mkdtempSync(join(tmpdir(), "beachside-guest-"));
  const home = join(root, "home");
  mkdirSync(home);
  const path = tools === "busybox" ? installBusybox(join(root, "bin")) : SYSTEM_PATH;
  const program = locate(shell);
  const faults: (Fault | undefined)[] = [];
  const requests: { kind: "run" | "upload" | "download"; text: string }[] = [];

  const execute = (original: string) =>
    new Promise<string>((resolve, reject) => {
      const script = original.replaceAll(SYSTEM_PATH, path);
      const args = [
        ...(shell === "busybox" ? ["sh"] : []),
        ...(feed === "argument" ? ["-c", script] : []),
      ];
      const child = spawn(program, args, { cwd: "/", env: { HOME: home, PATH: path, ...env } });
      const output: Buffer[] = [];
      child.stdout.on("data", (chunk) => output.push(chunk));
      child.stderr.on("data", (chunk) => output.push(chunk));
      child.stdin.on("error", () => {}).end(feed === "stdin" ? script : "");
      child.on("error", reject).on("close", () => resolve(Buffer.concat(output).toString()));
    });

  const transport = {
    sandboxId: "box",
    ...traits,
    limits: {
      scriptBytes: 120_000,
      outputBytes: 2 * 2 ** 20,
      seconds: 600,
      transferBytes: 5 * 2 ** 20,
      ...limits,
    },
    async run(script: string): Promise<string> {
      requests.push({ kind: "run", text: script });
      if (script.length > transport.limits.scriptBytes || /[^\n -~]/.test(script))
        throw new Error("The script is too long, or is not ASCII.");
      const fault = faults.shift();
      if (fault === "lost-request") throw unconfirmed("The request was lost.");
      if (fault === "replay") await execute(script);
      const copies = Array.from({ length: fault === "concurrent-replay" ? 4 : 1 }, () => script);
      const output = (await Promise.all(copies.map(execute))).at(-1)!;
      if (fault === "lost-reply") throw unconfirmed("The reply was lost.");
      if (fault === "cut-reply") return output.slice(0, -30);
      if (fault === "noise") return `Welcome!\nok 0\n:3${output}logout\n`;
      return output.slice(-transport.limits.outputBytes);
    },
    async upload(target: string, bytes: Uint8Array): Promise<void> {
      requests.push({ kind: "upload", text: target });
      if (bytes.length > transport.limits.transferBytes) throw new Error("The upload is too big.");
      await writeFile(target, bytes);
    },
    async download(source: string): Promise<Uint8Array> {
      requests.push({ kind: "download", text: source });
      const bytes = await readFile(source);
      if (bytes.length > transport.limits.transferBytes) throw new Error("The file is too big.");
      return bytes;
    },

    home,
    requests,
    /** Each of the next runs meets one of these, in order. `undefined` lets one pass. */
    inject: (...next: (Fault | undefined)[]) => void faults.push(...next),
    /** Runs a script behind the client's back, as the late arrival of a lost request. */
    execute,
    close: () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }),
  };
  return transport;
}

export type ShellTransport = ReturnType<typeof shellTransport>;
