import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { openHttp } from "../../src/adapter.js";
import { proxyFor } from "../../src/adapters/http/proxy.js";
import { behindProxy } from "../support/proxy.js";

const call = { signal: new AbortController().signal, requestSeconds: 100, reconcileSeconds: 0 };

afterEach(() => void vi.unstubAllEnvs());

function setProxy(proxy: string, exempt = "") {
  for (const name of ["https_proxy", "no_proxy"]) vi.stubEnv(name, "");
  vi.stubEnv("HTTPS_PROXY", proxy);
  vi.stubEnv("NO_PROXY", exempt);
}

async function provider() {
  const server = createServer((_, reply) => reply.end("request"));
  new WebSocketServer({ server }).on("connection", (socket) => socket.send("socket"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return behindProxy(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
}

async function failureOf(url: string) {
  const http = await openHttp();
  onTestFinished(() => http.close());
  return http.send({ what: "It", method: "GET", url }, call).catch((error) => error);
}

test("requests and WebSockets take the tunnel, or go round it, under a private authority", async () => {
  const { endpoint, directEndpoint, env, tunnels } = await provider();
  const program = fileURLToPath(new URL("proxy-client.ts", import.meta.url));
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--import", "tsx", program, endpoint, directEndpoint],
    { env: { ...env, PATH: process.env.PATH, NO_PROXY: "other.invalid, 127.0.0.1" } },
  );
  expect(stdout).toBe("socket request\nsocket request\n");
  expect(tunnels).toEqual(["provider.invalid:443", "provider.invalid:443"]);
});

test("a proxy that resets its tunnels at once fails each request, and crashes nothing", async () => {
  const proxy = createServer().on("connect", (_, socket: Socket) => {
    socket.on("error", () => {});
    socket.write("HTTP/1.1 200 OK\r\n\r\n", () => setTimeout(() => socket.resetAndDestroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const HTTPS_PROXY = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  // Under a loader, each import takes turns of the event loop.
  const program = `
    import { dial } from ${JSON.stringify(new URL("../../src/adapters/http/dial.ts", import.meta.url))};
    let failures = 0;
    for (let n = 0; n < 200; n++)
      await dial(new URL("https://provider.invalid"), { signal: new AbortController().signal }).catch(() => failures++);
    console.log(failures);`;
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--import", "tsx", "--input-type=module", "--eval", program],
    { env: { HTTPS_PROXY, PATH: process.env.PATH } },
  );
  expect(stdout).toBe("200\n");
});

test("a certificate that nobody vouches for is refused through the tunnel too", async () => {
  const { endpoint, env } = await provider();
  setProxy(env.HTTPS_PROXY);
  const message = expect.stringContaining("self-signed");
  expect(await failureOf(endpoint)).toMatchObject({ effect: "none", message });
});

test("a proxy that refuses is named, and its password is not", async () => {
  const { endpoint, env } = await provider();
  setProxy(env.HTTPS_PROXY.replace("me:", "me:hunter22"));
  const { effect, message } = await failureOf(endpoint);
  expect([effect, message]).toEqual(["none", expect.stringMatching(/HTTPS_PROXY.*407/)]);
  expect(message).not.toContain("hunter22");

  setProxy("socks5://me:hunter22@127.0.0.1");
  const wrong = await failureOf(endpoint);
  expect(wrong.code).toBe("INVALID_ARGUMENT");
  expect(wrong.message).not.toContain("hunter22");
});

// These only compare text. Nothing is sent.
test.each([
  ["", "https://api.acme.invalid", true],
  ["*", "https://api.acme.invalid", false],
  ["ACME.invalid", "https://api.acme.invalid", false],
  ["a.invalid,*.acme.invalid", "https://api.acme.invalid", false],
  ["me.invalid", "https://api.acme.invalid", true],
  [".acme.invalid:443", "https://api.acme.invalid", false],
  ["acme.invalid:8443", "https://api.acme.invalid", true],
  ["", "http://127.0.0.1:4000", false],
])("with NO_PROXY=%j, %s takes the proxy: %s", (exempt, url, takes) => {
  setProxy("proxy.invalid:3128", exempt);
  expect(proxyFor(new URL(url))?.origin).toBe(takes ? "http://proxy.invalid:3128" : undefined);
});
