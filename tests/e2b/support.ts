import type { E2bOptions } from "beachside/e2b";
import type { E2bSimulator, E2bSimulatorOptions } from "beachside/simulators";
import { onTestFinished } from "vitest";
import { cloud } from "../fleets/support.js";

export const [MINUTE, HOUR] = [60, 3600];

/** A simulator and a client, until the test ends. `rest` calls the API as another tool would. */
export async function connected(
  options: E2bSimulatorOptions = {},
  config: Partial<E2bOptions> = {},
) {
  const rig = await cloud("e2b", { transitionMs: 1, ...options }, config);
  onTestFinished(() => rig[Symbol.asyncDispose]());
  const sim = rig.sim as E2bSimulator;
  async function rest(call: string, json?: object, more: Record<string, string> = {}) {
    const [method = "", path] = call.split(" ");
    const headers = { "x-api-key": sim.apiKey, "content-type": "application/json", ...more };
    const reply = await fetch(sim.url + path, {
      method,
      headers,
      body: json ? JSON.stringify(json) : null,
    });
    const text = await reply.text();
    return { status: reply.status, headers: reply.headers, body: text && JSON.parse(text) };
  }
  return { ...rig, sim, rest };
}
