import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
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
    result: async (id: string) => ended(await guest.commands.observe(id, 100, call)),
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
