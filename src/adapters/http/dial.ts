import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { unescape } from "node:querystring";
import { proxyFor } from "./proxy.js";

const KEEP_ALIVE_MS = 60_000;

/** The settings of {@link dial}. */
export interface DialOptions {
  /** Ends the attempt, not the connection that it made. */
  readonly signal: AbortSignal;
  /** The protocols to offer over TLS, such as `h2`. */
  readonly alpn?: readonly string[] | undefined;
  /** For `http:`, a Unix socket or named pipe to connect to instead of the host. */
  readonly socketPath?: string | undefined;
}

/**
 * Connects to a URL's host, with TLS for `https:`. That goes through the tunnel that `HTTPS_PROXY`
 * names, unless `NO_PROXY` lists the host. A rejection proves that nothing reached the host.
 */
export async function dial(url: URL, options: DialOptions): Promise<Socket> {
  return connect(url, options, proxyFor(url));
}

async function connect(
  url: URL,
  { signal, alpn, socketPath }: DialOptions,
  proxy?: URL,
): Promise<Socket> {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const isSecure = url.protocol === "https:";
  const target = {
    host,
    highWaterMark: 64 * 1024,
    port: Number(url.port) || (isSecure ? 443 : 80),
  };
  const servername = isIP(host) ? undefined : host;
  // Loaded first, because nothing hears a tunnel's errors until TLS has taken it over.
  const tls = isSecure && (await import("node:tls"));
  const over = proxy && (await tunnel(proxy, url, signal));
  const socket = tls
    ? tls.connect({
        ...target,
        servername,
        socket: over,
        ALPNProtocols: alpn && [...alpn],
      })
    : connectTcp(socketPath ? { ...target, path: socketPath } : target);
  try {
    await once(socket, isSecure ? "secureConnect" : "connect", { signal });
    return socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
  } catch (error) {
    socket.destroy();
    over?.destroy();
    throw error;
  }
}

async function tunnel(proxy: URL, { hostname, port }: URL, signal: AbortSignal): Promise<Socket> {
  const { request } = await import("node:http");
  const path = `${hostname}:${port || 443}`;
  const login = Buffer.from(unescape(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = {
    host: path,
    ...(proxy.username && { "proxy-authorization": `Basic ${login}` }),
  };
  let socket: Socket | undefined;
  try {
    socket = await connect(proxy, { signal });
    const asking = request({ method: "CONNECT", path, headers, createConnection: () => socket });
    asking.on("error", () => {}).end();
    const [{ statusCode }] = (await once(asking, "connect", { signal })) as [IncomingMessage];
    if (statusCode === 200) return socket;
    throw new Error(`it answered HTTP ${statusCode}`);
  } catch (error) {
    socket?.destroy();
    const { message, code } = error as NodeJS.ErrnoException;
    throw new Error(`the proxy in HTTPS_PROXY opened no tunnel: ${message || code}`);
  }
}
