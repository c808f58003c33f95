import { Boxd } from "@boxd-sh/sdk";
import { Beachside, BeachsideError, type ConnectOptions } from "beachside";
import type { BoxdOptions } from "beachside/boxd";
import { type BoxdSimulatorOptions, startBoxdSimulator } from "beachside/simulators";
import { expect, onTestFinished, vi } from "vitest";

// The bare SDK would otherwise send loopback calls through any proxy that the environment names.
process.env.no_grpc_proxy = "127.0.0.1";

export { call, sessionOn } from "../boat/support.js";

export const GiB = 2 ** 30;

export const sh = (script: string) => ({ command: { kind: "shell", script } }) as const;

/** Waits for a condition, however slow the machine is. */
export const until = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 100_000, interval: 10 });

/** A simulator, and the bare SDK on it to act and look behind a client's back. */
export async function simulate(options: BoxdSimulatorOptions = {}) {
  const sim = await startBoxdSimulator({ transitionMs: 1, ...options });
  const sdk = new Boxd({ apiKey: sim.apiKey, baseURL: sim.url, region: "", maxRetries: 0 });
  onTestFinished(async () => {
    await sdk.close();
    await sim.close();
  });
  const connect = async (config: Partial<BoxdOptions> = {}, more?: ConnectOptions) => {
    const client = await Beachside.connect(sim.adapter(config), more);
    onTestFinished(() => client.close());
    return client;
  };
  const sent = (operation: string) => sim.requests.filter((one) => one.operation === operation);
  return { sim, sdk, connect, sent };
}

export async function connected(options?: BoxdSimulatorOptions, config?: Partial<BoxdOptions>) {
  const rig = await simulate(options);
  return { ...rig, client: await rig.connect(config) };
}

export async function failure(call: Promise<unknown>) {
  const error = await call.then(
    () => expect.unreachable("the call succeeded"),
    (thrown: unknown) => thrown,
  );
  expect(error).toBeInstanceOf(BeachsideError);
  return error as BeachsideError;
}

/** The call must be refused with this code, with a message that names the cause. */
export async function refused(call: Promise<unknown>, code: string, message: RegExp) {
  expect(await failure(call)).toMatchObject({
    code,
    effect: "none",
    message: expect.stringMatching(message),
  });
}
