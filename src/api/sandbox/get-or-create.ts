import { withLabels } from "../../actors/operations/submit-create.js";
import type { Runtime } from "../../actors/runtime.js";
import { Label } from "../../contract/labels.js";
import { parse } from "../../contract/parse.js";
import { keyedSandbox } from "../../fleets/keyed-sandbox.js";
import { passGate } from "../../fleets/on-create.js";
import { optionsOf, waitOptions, type WaitOptions } from "../options.js";
import * as schema from "../schemas.js";
import { orderCreate, sharedKey } from "./create.js";
import { Sandbox, type SandboxHandle } from "./handle.js";

/** The options of `client.sandboxes.getOrCreate()`. */
export interface GetOrCreateOptions extends WaitOptions {
  /**
   * Sets a new sandbox up. It runs for one caller, and the others wait. If it throws in the call that
   * made the sandbox, or that process dies, the sandbox is destroyed and the next caller makes another.
   */
  onCreate?: ((fresh: SandboxHandle) => unknown) | undefined;
}

const getOrCreateOptions = waitOptions.extend({
  onCreate: schema.callback<(fresh: SandboxHandle) => unknown>().optional(),
});

export async function getOrCreate(
  runtime: Runtime,
  givenKey: unknown,
  input: unknown,
  options: unknown,
): Promise<SandboxHandle> {
  const { onCreate, ...wait } = optionsOf(runtime, getOrCreateOptions, options);
  const { signal } = wait;
  const key = sharedKey(parse(schema.key, givenKey, "key"));
  const order = await orderCreate(runtime, { input, key, signal });
  const gated = withLabels(order, onCreate ? { [Label.gated]: "1" } : {});
  for (;;) {
    const found = await keyedSandbox(runtime, { ...gated, fingerprint: undefined }, wait);
    const box = new Sandbox(found.sandbox, false);
    const setUp = onCreate && ((): unknown => onCreate(box));
    if (await passGate({ ...found, setUp, signal })) return box;
  }
}
