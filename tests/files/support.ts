import { Beachside, type ConnectOptions, type SandboxHandle } from "beachside";
import { bindAdapter, createGuest, defineAdapter } from "beachside/adapter";
import { expect, onTestFinished, vi } from "vitest";
import * as z from "zod";
import { shellTransport, type TransportOptions } from "../support/transport.js";

export { AWKWARD_NAMES, collect, IMAGES, MiB, pattern } from "../guest/support.js";

export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 60_000, interval: 20 });

export const shellOf = (box: () => SandboxHandle) => async (script: string) =>
  (await box().exec({ command: { kind: "shell", script } })).stdoutText();

export const refusal = (promise: Promise<unknown>, code: string, reason?: string) =>
  expect(promise).rejects.toMatchObject({ code, effect: "none", ...(reason && { reason }) });

/** A sandbox whose guest is a shell on this machine. */
export async function boxOnShell(options: TransportOptions = {}, settings: ConnectOptions = {}) {
  const transport = shellTransport(options);
  const record = { id: transport.sandboxId, nativeState: "up", labels: {} };
  const read = async () => record;
  const guest = () => createGuest(transport);
  const adapter = defineAdapter({
    name: "shell",
    apiGeneration: "v1",
    declares: { states: { up: "running" }, networks: ["internet"] },
    credentials: z.object({}),
    config: z.object({}),
    connect: async () => ({
      scope: {},
      defaults: { network: "internet", lifetimeSeconds: 3600 },
      sandboxes: { create: read, find: read, get: read, destroy: async () => {}, guest },
    }),
  });
  const connect = async (more: ConnectOptions = {}) => {
    const client = await Beachside.connect(bindAdapter(adapter, {}, {}), { ...settings, ...more });
    onTestFinished(() => client.close());
    return client;
  };
  onTestFinished(transport.close);
  const client = await connect();
  const box = await client.sandboxes.get(record.id);
  return { box, client, connect, transport, at: (path: string) => `${transport.home}/${path}` };
}
