// Stands in for a small provider's SDK. Its machines are plain directories, and isolate nothing.
import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

export interface Machine {
  readonly name: string;
  readonly status: "up";
  readonly home: string;
}

const machines = new Map<string, Machine>();

export const acme = {
  async account(token: string): Promise<string | undefined> {
    return token.startsWith("acme_") ? "demo" : undefined;
  },
  async create(name: string): Promise<Machine> {
    const machine = { name, status: "up", home: await mkdtemp(join(tmpdir(), "acme-")) } as const;
    machines.set(name, machine);
    return machine;
  },
  async get(name: string): Promise<Machine | undefined> {
    return machines.get(name);
  },
  async delete({ name, home }: Machine): Promise<void> {
    machines.delete(name);
    await rm(home, { recursive: true, force: true, maxRetries: 5 });
  },
  async shell({ home }: Machine, script: string, signal: AbortSignal): Promise<string> {
    const env = { HOME: home, PATH: "/usr/local/bin:/usr/bin:/bin" };
    const options = { cwd: home, env, signal, maxBuffer: Infinity };
    return (await promisify(execFile)("sh", ["-c", script], options)).stdout;
  },
  put: (_: Machine, path: string, bytes: Uint8Array): Promise<void> => writeFile(path, bytes),
  fetch: (_: Machine, path: string): Promise<Uint8Array> => readFile(path),
};
