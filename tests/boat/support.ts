import { Beachside, BeachsideError, type ConnectOptions } from "beachside";
import type { BoundAdapter } from "beachside/adapter";
import type { BoatOptions } from "beachside/boat";
import { expect, onTestFinished, vi } from "vitest";
import { type BoatSimulatorOptions, startBoatSimulator } from "beachside/simulators";

export const sh = (script: string) => ({ command: { kind: "shell" as const, script } });

export const until = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 100_000, interval: 20 });

/** A simulator that ends with the test, and a way to call it without the adapter. */
export async function simulate(options: BoatSimulatorOptions = {}) {
  const sim = await startBoatSimulator({ recordBodies: true, ...options });
  onTestFinished(() => sim.close());

  const send = (route: string, body?: object, headers: Record<string, string> = {}) => {
    const [method, path] = route.split(" ");
    return fetch(sim.url + path, {
      method: method!,
      headers: {
        authorization: `Bearer ${sim.apiKey}`,
        ...(body && { "content-type": "application/json" }),
        ...headers,
      },
      ...(body && { body: JSON.stringify(body) }),
    });
  };
  const raw = async (...request: Parameters<typeof send>) => {
    const reply = await send(...request);
    return { ...JSON.parse(await reply.text()), http: reply.status, headers: reply.headers };
  };
  const connect = async (config: Partial<BoatOptions> = {}, more: ConnectOptions = {}) => {
    const client = await Beachside.connect(sim.adapter(config), more);
    onTestFinished(() => client.close());
    return client;
  };
  const sent = (operation: string) => sim.requests.filter((one) => one.operation === operation);
  const bodies = (operation: string) => sent(operation).map((one) => JSON.parse(one.sent!.body!));
  return { sim, send, raw, connect, sent, bodies };
}

export const call = {
  signal: new AbortController().signal,
  requestSeconds: 60,
  reconcileSeconds: 0,
};

/** The adapter alone, with no actors around it. */
export async function sessionOn({ adapter, credentials, config }: BoundAdapter) {
  const setup = { credentials, config: adapter.config.parse(config) };
  const session = await adapter.connect(setup, call);
  onTestFinished(() => session.close?.());
  return session;
}

export async function connected(
  options: BoatSimulatorOptions = {},
  config: Partial<BoatOptions> = {},
  more: ConnectOptions = {},
) {
  const world = await simulate(options);
  return { ...world, client: await world.connect(config, more) };
}

export async function failure(call: Promise<unknown>) {
  const error = await call.then(
    () => "it succeeded",
    (thrown: unknown) => thrown,
  );
  expect(error).toBeInstanceOf(BeachsideError);
  return error as BeachsideError;
}

export async function refusal(call: Promise<unknown>, code: string, message: RegExp) {
  const error = await failure(call);
  expect(error.message).toMatch(message);
  expect(error).toMatchObject({ code, effect: "none" });
  return error;
}
