import { randomBytes } from "node:crypto";
import type { SandboxHandle } from "beachside";
import { createGuest, type ProcessControl, type ProcessRequest } from "beachside/adapter";
import { onTestFinished } from "vitest";
import { call, shellTransport, type TransportOptions } from "../support/transport.js";

export const MiB = 2 ** 20;
export const newId = () => randomBytes(12).toString("hex");
export const sh = (script: string) => ({ kind: "shell", script }) as const;
/** Shell that waits for a file, so that a test decides when a process goes on. */
export const until = (file: string) => `until [ -e ${file} ]; do sleep 0.05; done`;
/** For `expect.poll`: long enough for an overloaded machine. */
export const patiently = { timeout: 60_000, interval: 50 };

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A process port over a local shell. Whatever it started is killed after the test. */
export function portRig(options?: TransportOptions) {
  const transport = shellTransport({ channel: "stdio", ...options });
  const { processes, claims } = createGuest(transport);
  const port = processes!;
  onTestFinished(transport.close);

  async function start(script: string, more: Partial<ProcessRequest> = {}) {
    const request = {
      id: newId(),
      command: sh(script),
      env: {},
      stdin: "closed" as const,
      ...more,
    };
    await port.start(request, call);
    return request.id;
  }

  async function exit(id: string) {
    for (;;) {
      const status = await port.status({ id }, 20, call);
      if (status?.state !== "running") return status!;
    }
  }

  /** Reads to the end of the log. */
  async function finish(id: string, cursor = 0) {
    const pieces = { stdout: [] as Uint8Array[], stderr: [] as Uint8Array[] };
    let gap = false;
    for (;;) {
      const page = await port.read(id, { reader: "f", cursor }, 20, call);
      for (const chunk of page.chunks) pieces[chunk.stream].push(chunk.bytes);
      gap ||= page.gap;
      cursor = page.chunks.at(-1)?.cursor ?? page.status.end;
      if (page.status.state === "running" || cursor < page.status.end) continue;
      const bytes = Buffer.concat(pieces.stdout);
      const stderr = Buffer.concat(pieces.stderr).toString();
      return { ...page.status, gap, bytes, stdout: bytes.toString(), stderr };
    }
  }

  const run = async (script: string, more?: Partial<ProcessRequest>) =>
    finish(await start(script, more));
  const control = (id: string, given: ProcessControl, as = newId()) =>
    port.control(id, { id: as }, given, call);
  const write = (id: string, bytes: string | Buffer, as?: string) =>
    control(id, { kind: "write", bytes: Buffer.from(bytes) }, as);
  return {
    transport,
    port,
    home: transport.home,
    start,
    exit,
    finish,
    run,
    control,
    write,
    claims,
  };
}

export async function textOf(chunks: AsyncIterable<{ text: string }>) {
  return (await collect(chunks)).map(({ text }) => text).join("");
}

/** A fresh directory in the sandbox. `go` ends an `until("go")` that runs there. */
export async function workplace(box: SandboxHandle) {
  const cwd = newId();
  await box.makeDirectory(cwd);
  return { cwd, go: () => box.writeTextFile(`${cwd}/go`, "") };
}
