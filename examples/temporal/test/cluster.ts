// Temporal's dev server and real worker processes, all on loopback.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Connection } from "@temporalio/client";

export class Cluster {
  #server: ChildProcess | undefined;
  #connection: Connection | undefined;
  #workers: ChildProcess[] = [];
  #crash: Error | undefined;
  address = "";

  async start(): Promise<Client> {
    const port = await freePort();
    this.address = `127.0.0.1:${port}`;
    this.#server = this.#spawn("temporal", [
      "server",
      "start-dev",
      "--ip=127.0.0.1",
      `--port=${port}`,
      "--headless",
      "--dynamic-config-value=frontend.enableServerVersionCheck=false",
      "--disable-config-file",
    ]);
    const connection = (this.#connection = Connection.lazy({ address: this.address }));
    await this.until(() =>
      connection.workflowService.describeNamespace({ namespace: "default" }).catch(() => false),
    );
    return new Client({ connection });
  }

  /** Brings the number of workers up to `count`. */
  scaleTo(count: number, env: Record<string, string>): void {
    while (this.#workers.length < count) {
      // Not through the `tsx` command, whose child would survive a SIGKILL.
      this.#workers.push(this.#spawn(process.execPath, ["--import=tsx", "src/worker.ts"], env));
    }
  }

  async killWorkers(): Promise<void> {
    await Promise.all(this.#workers.splice(0).map(kill));
  }

  /** Waits for a condition, unless one of the processes dies by itself first. */
  async until(condition: () => unknown): Promise<void> {
    while (!(await condition())) {
      if (this.#crash) throw this.#crash;
      await sleep(100);
    }
  }

  async stop(): Promise<void> {
    this.#crash ??= new Error("The cluster has stopped.");
    await this.killWorkers();
    await this.#connection?.close();
    if (this.#server) await kill(this.#server);
  }

  /** Passes on no other variables, so that no real key, server or proxy can be picked up. */
  #spawn(program: string, args: string[], env: Record<string, string> = {}): ChildProcess {
    const child = spawn(program, args, {
      env: { PATH: process.env.PATH, TEMPORAL_ADDRESS: this.address, ...env },
      stdio: ["ignore", "ignore", "pipe"],
    });
    let log = "";
    child.stderr.on("data", (chunk) => (log += chunk));
    child.on("close", (code) => {
      if (!child.killed) this.#crash ??= new Error(`${program} exited with ${code}:\n${log}`);
    });
    return child;
  }
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.kill("SIGKILL")) await once(child, "exit");
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
