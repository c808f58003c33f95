import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { type CommandRequest, createGuest } from "beachside/adapter";
import { expect, onTestFinished, vi } from "vitest";
import { call, shellTransport, type TransportOptions } from "../support/transport.js";

export const MiB = 2 ** 20;

/** Each shell, with each way of being handed a script covered too. */
export const IMAGES = [
  { shell: "dash", feed: "argument" },
  { shell: "bash", feed: "stdin" },
  { shell: "zsh", feed: "stdin" },
  { shell: "busybox", feed: "argument", tools: "busybox" },
] as const satisfies TransportOptions[];

/** Each carrier, and the shell path under each shell. */
export const WAYS = [
  { way: "a pipe", channel: "stdio" },
  { way: "a WebSocket", channel: "websocket", shell: "zsh", feed: "stdin" },
  { way: "single requests", shell: "bash", feed: "stdin" },
  { way: "dash without Python", python: false },
  { way: "zsh without Python", python: false, shell: "zsh", feed: "stdin" },
  { way: "busybox", shell: "busybox", tools: "busybox" },
] as const satisfies (TransportOptions & { way: string })[];

/** What is written twice: once in Python, and once in shell. */
export const RUNTIMES = [WAYS[0], WAYS[3]];

/** A zombie counts as gone, since not every machine reaps orphans. */
export function isRunning(pid: number | string) {
  try {
    return !readFileSync(`/proc/${String(pid).trim()}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

export const AWKWARD_NAMES = [
  "a b ",
  `it's "so"`,
  "line\nbreak\n",
  "-rf",
  "日本語é",
  "$(x)`y`*\\n%s: z",
];

export const eventually = (check: () => unknown) =>
  vi.waitFor(check, { timeout: 60_000, interval: 20 });
export const appears = (path: string) => eventually(() => expect(existsSync(path)).toBe(true));

/** Shell source that waits for a file, and gives up once the test's home is gone. */
export const until = (file: string) =>
  `until [ -e ${file} ] || [ ! -d "$HOME" ]; do sleep 0.02; done`;

export function request(
  script: string | string[],
  more: Partial<CommandRequest> = {},
): CommandRequest {
  return {
    id: randomBytes(12).toString("hex"),
    command: Array.isArray(script) ? { kind: "argv", argv: script } : { kind: "shell", script },
    env: {},
    deadlineSeconds: 100,
    maxOutputBytes: MiB,
    keep: "start",
    ...more,
  };
}

export function guestOn(options?: TransportOptions, afterwards = onTestFinished) {
  const transport = shellTransport(options);
  afterwards(transport.close);
  const guest = createGuest(transport);
  const ended = (status: Awaited<ReturnType<typeof guest.commands.observe>>) => {
    if (status?.state !== "ended") throw new Error(`The command is ${status?.state ?? "absent"}.`);
    const [stdout, stderr] = [Buffer.from(status.stdout), Buffer.from(status.stderr)];
    return { ...status, stdout, stderr, text: stdout.toString() };
  };
  return {
    ...guest,
    transport,
    at: (path: string) => `${transport.home}/${path}`,
    run: async (...args: Parameters<typeof request>) =>
      ended(await guest.commands.start(request(...args), 100, call)),
    result: async (launch: CommandRequest) =>
      ended(await guest.commands.observe(launch, 100, call)),
    read: (path: string) => readFileSync(`${transport.home}/${path}`, "utf8"),
  };
}

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Bytes with a period that no piece size shares, so that a misplaced piece shows. */
export const pattern = (length: number) =>
  Buffer.alloc(
    length,
    Uint8Array.from({ length: 251 }, (_, index) => (index * 7) % 256),
  );
