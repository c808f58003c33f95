import {
  Beachside,
  type BeachsideClient,
  BeachsideError,
  type ConnectOptions,
  type SandboxHandle,
} from "beachside";
import type { BoundAdapter } from "beachside/adapter";
import type { SimulatorAction, SimulatorOptions } from "beachside/simulators";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { localSetup } from "../support/local.js";
import { type CloudName, CLOUDS, startSimulator } from "../support/providers.js";

export const PROVIDERS = [...CLOUDS, "local"] as const;

export const sh = (script: string) => ({ command: { kind: "shell", script } }) as const;

/** A script that waits until the test makes the file. */
export const untilFile = (name: string) => `until [ -e ${name} ]; do sleep 0.1; done`;

/** Waits for a condition, however slow the machine is. Fake timers do not affect it. */
export async function until(holds: () => unknown) {
  const giveUpAt = performance.now() + 100_000;
  while (!(await holds())) {
    if (performance.now() > giveUpAt) expect.unreachable(`never held: ${String(holds)}`);
    await sleep(20);
  }
}

export async function failure(call: Promise<unknown>) {
  const error = await call.then(
    () => expect.unreachable("the call succeeded"),
    (thrown: unknown) => thrown,
  );
  expect(error).toBeInstanceOf(BeachsideError);
  return error as BeachsideError;
}

export const many = <T>(count: number, make: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

export const idsOf = (items: readonly { id: string }[]) => items.map(({ id }) => id).sort();

export async function listed(client: BeachsideClient, labels: Record<string, string> = {}) {
  const found = [];
  for await (const info of client.sandboxes.iterate({ labels })) found.push(info);
  return idsOf(found);
}

/** Starts a command, and resolves once it runs. It ends when the file `go` appears. */
export async function startCommand(box: SandboxHandle, options?: Parameters<typeof box.exec>[1]) {
  const ending = box.exec(sh(`echo $$ >pid; ${untilFile("go")}; echo finished`), options);
  ending.catch(() => {});
  await box.exec(sh(untilFile("pid")));
  return { ending };
}

async function clientsOf(setup: BoundAdapter) {
  const clients: BeachsideClient[] = [];
  const connect = async (options?: ConnectOptions) => {
    const client = await Beachside.connect(setup, options);
    clients.push(client);
    return client;
  };
  const close = async () => {
    await Promise.all(clients.map((client) => client.close()));
  };
  /** A client that can be ended without sending anything more, as if its process were killed. */
  const mortal = async () => {
    let isDead = false;
    const client = await connect({
      onReference() {
        if (isDead) throw new Error("dead");
      },
    });
    return { client, kill: () => ((isDead = true), client.close()) };
  };
  return { setup, connect, mortal, client: await connect(), [Symbol.asyncDispose]: close };
}

/** A simulator with a client on it. Disposing of it closes every client that it connected. */
export async function cloud(
  name: CloudName,
  options: SimulatorOptions & Record<string, unknown> = {},
  config = {},
) {
  const sim = await startSimulator(name, options);
  const clients = await clientsOf(sim.adapter(config));
  return {
    ...clients,
    sim,
    sent: (action: SimulatorAction) => sim.requests.filter((one) => one.action === action),
    applied: (action: SimulatorAction) => sim.effects.filter((one) => one.action === action),
    held: async () => idsOf(sim.resources().sandboxes),
    phaseOf: (id: string) => sim.resources().sandboxes.find((one) => one.id === id)?.phase,
    async [Symbol.asyncDispose]() {
      await clients[Symbol.asyncDispose]();
      await sim.close();
    },
  };
}

export type Cloud = Awaited<ReturnType<typeof cloud>>;

/** Daytona would hold a create's reply for 30 s while the sandbox comes up. */
export const answeringAtOnce = (name: CloudName) => (name === "daytona" ? { holdSeconds: 0 } : {});

/** An empty account on any provider. `held` gives the ids of its sandboxes. */
export async function account(name: (typeof PROVIDERS)[number]) {
  if (name !== "local") return cloud(name);
  const clients = await clientsOf(localSetup());
  return { ...clients, held: () => listed(clients.client) };
}
