// A GuestTransport over a shell on this machine, with a temporary home and faults on demand.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Duplex } from "node:stream";
import {
  type Call,
  type ChannelStream,
  type GuestChannel,
  type GuestTransport,
  unconfirmed,
} from "beachside/adapter";
import { createWebSocketStream, WebSocket } from "ws";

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
  /** With false, scripts find no Python among the system's tools either. */
  python?: boolean;
  /** The user of a stdio channel, for a test that runs as root. */
  uid?: number;
  channel?: "stdio" | "websocket" | undefined;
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

function processesWith(variable: string) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      if (!/^\d+$/.test(pid) || !readFileSync(`/proc/${pid}/environ`, "latin1").includes(variable))
        return [];
      const status = readFileSync(`/proc/${pid}/status`, "utf8");
      const isOurs = status.startsWith("Name:\tbeachside\n");
      // Of the runtime's processes, only a keeper catches SIGTERM.
      const isKeeper =
        isOurs && (parseInt(/SigCgt:\t\w{12}(\w+)/.exec(status)![1]!, 16) & (1 << 14)) > 0;
      return [{ pid: Number(pid), role: isKeeper ? "keeper" : isOurs ? "helper" : "other" }];
    } catch {
      return [];
    }
  });
}

export function kill(pid: number) {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has ended by itself.
  }
}

export function shellTransport(options: TransportOptions = {}) {
  const { shell = "dash", feed = "argument", tools = "system", python = true, ...more } = options;
  const { channel, uid, env, limits, ...traits } = more;
  const root = mkdtempSync(join(tmpdir(), "beachside-guest-"));
  const home = join(root, "home");
  const sandboxId = basename(root);
  mkdirSync(home);
  mkdirSync(join(root, "tmp"));
  if (uid) execFileSync("chown", ["-R", String(uid), root]);
  const path = tools === "busybox" ? installBusybox(join(root, "bin")) : SYSTEM_PATH;
  const program = locate(shell);
  const faults: (Fault | undefined)[] = [];
  const requests: { kind: "run" | "upload" | "download"; text: string }[] = [];

  const streams: ChannelStream[] = [];
  const variables = { HOME: home, PATH: path, TMPDIR: join(root, "tmp"), ...env };
  const adapt = (script: string) =>
    script.replaceAll(SYSTEM_PATH, path).replace("-v python3", python ? "$&" : "-v no-python3");
  const shellArgs = shell === "busybox" ? ["sh"] : [];
  const opened = (stream: ChannelStream) => (streams.push(stream), stream);

  const channels = {
    stdio: {
      over: "stdio",
      async open(script: string) {
        const child = spawn(program, [...shellArgs, "-c", adapt(script)], {
          cwd: "/",
          env: variables,
          uid,
        });
        return opened(Duplex.from({ readable: child.stdout, writable: child.stdin } as never));
      },
    },
    websocket: {
      over: "websocket",
      async open(port: number) {
        const socket = new WebSocket(`ws://127.0.0.1:${port}`);
        await once(socket, "open");
        return opened(createWebSocketStream(socket));
      },
    },
  } as const;

  const execute = (original: string) =>
    new Promise<string>((resolve, reject) => {
      const script = adapt(original);
      const args = [...shellArgs, ...(feed === "argument" ? ["-c", script] : [])];
      const child = spawn(program, args, { cwd: "/", env: variables });
      const output: Buffer[] = [];
      child.stdout.on("data", (chunk) => output.push(chunk));
      child.stderr.on("data", (chunk) => output.push(chunk));
      child.stdin.on("error", () => {}).end(feed === "stdin" ? script : "");
      child.on("error", reject).on("close", () => resolve(Buffer.concat(output).toString()));
    });

  const transport = {
    sandboxId,
    recordsDirectory: join(root, "records"),
    channel: channel && (channels[channel] as GuestChannel),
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
    /** Every channel that has been opened. */
    streams,
    variables,
    /** The processes in this sandbox, each with its role. */
    processes: () => processesWith(`TMPDIR=${variables.TMPDIR}\0`),
    /** Each of the next runs meets one of these, in order. `undefined` lets one pass. */
    inject: (...next: (Fault | undefined)[]) => void faults.push(...next),
    /** Runs a script behind the client's back, as the late arrival of a lost request. */
    execute,
    close: () => {
      for (const stream of streams) stream.destroy();
      for (const { pid } of processesWith(`TMPDIR=${variables.TMPDIR}\0`)) kill(pid);
      for (const directory of [root, `/dev/shm/.beachside-${process.getuid!()}/${sandboxId}`])
        rmSync(directory, { recursive: true, force: true, maxRetries: 20, retryDelay: 20 });
    },
  };
  return transport;
}

export type ShellTransport = ReturnType<typeof shellTransport>;
