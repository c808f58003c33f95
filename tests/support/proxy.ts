// A network on which the only way to a provider is a proxy, and TLS needs a private authority.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { onTestFinished } from "vitest";

const PASSWORD = "p@ss word";

/**
 * Serves a simulator as `https://provider.invalid`, which only the proxy can resolve. Give `env` to
 * a child process, because Node reads its certificates at start. `tunnels` lists what was asked for.
 */
export async function behindProxy(simulatorUrl: string, alpn?: string[]) {
  const directory = mkdtempSync(join(tmpdir(), "beachside-proxy-"));
  const [key, cert] = [join(directory, "key"), join(directory, "cert")];
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=DNS:provider.invalid,IP:127.0.0.1`;
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "pipe" });

  const sockets = new Set<Socket>();
  const relay = (from: Socket, port: number) => {
    const to = connect({ port, host: "127.0.0.1", noDelay: true });
    for (const each of [from, to]) sockets.add(each.on("error", () => {}));
    from.on("close", () => to.destroy()).pipe(to);
    to.on("close", () => from.end()).pipe(from);
  };
  const listen = async (server: Server) => {
    onTestFinished(() => void server.close());
    await once(server.listen(0, "127.0.0.1"), "listening");
    return (server.address() as AddressInfo).port;
  };
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    rmSync(directory, { recursive: true });
  });

  const { port, pathname } = new URL(simulatorUrl);
  const identity = { key: readFileSync(key), cert: readFileSync(cert), ALPNProtocols: alpn };
  const tlsPort = await listen(createTlsServer(identity, (socket) => relay(socket, Number(port))));
  const tunnels: string[] = [];
  const proxyPort = await listen(
    createServer().on("connect", ({ url, headers }, socket: Socket) => {
      tunnels.push(url!);
      const admitted = headers["proxy-authorization"] === `Basic ${btoa(`me:${PASSWORD}`)}`;
      socket.on("error", () => {}).write(`HTTP/1.1 ${admitted ? 200 : 407} Answer\r\n\r\n`);
      if (admitted) relay(socket, tlsPort);
      else socket.destroy();
    }),
  );
  const path = pathname.replace(/\/$/, "");
  return {
    endpoint: `https://provider.invalid${path}`,
    /** The same server, for a client that goes round the proxy. */
    directEndpoint: `https://127.0.0.1:${tlsPort}${path}`,
    tunnels,
    env: {
      HTTPS_PROXY: `http://me:${encodeURIComponent(PASSWORD)}@127.0.0.1:${proxyPort}`,
      NODE_EXTRA_CA_CERTS: cert,
    },
  };
}
