import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { startSimulator } from "../support/providers.js";
import { behindProxy } from "../support/proxy.js";

const program = fileURLToPath(new URL("proxied.ts", import.meta.url));

it.each([
  ["boxd", ["h2"]],
  ["boat", undefined],
  ["e2b", undefined],
] as const)("reaches %s through HTTPS_PROXY, under a private authority", async (name, alpn) => {
  await using sim = await startSimulator(name);
  const { endpoint, env, tunnels } = await behindProxy(sim.url, alpn && [...alpn]);
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--import", "tsx", program, name, endpoint, sim.apiKey],
    { env: { ...env, PATH: process.env.PATH } },
  );
  expect([stdout, tunnels[0]]).toEqual(["first\nsecond\n", "provider.invalid:443"]);
});
