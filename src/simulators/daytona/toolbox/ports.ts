import type { IncomingMessage } from "node:http";
import { type HttpServer, Refusal } from "../../kit/http.js";
import type { DaemonRoute } from "./proxy.js";

/** How often the proxy counts a socket that stays open as activity. */
const ACTIVITY_MS = 50_000;

/** Passes an upgrade through to a port on the guest's loopback. */
export function portRoute(route: DaemonRoute, http: HttpServer): void {
  route("GET /proxy/:port/*", "other", async (c, guest, sandbox) => {
    const { incoming } = c.env;
    if (!incoming.headers.upgrade) throw new Refusal(400, "only upgrades are simulated here");
    const upstream = await guest()
      .connect(Number(c.req.param("port")))
      .catch(() => Promise.reject(new Refusal(502, "nothing listens on the port")));
    upstream.on("error", () => {}).write(forwarded(incoming));

    // In real time, because a jump of the clock does not give a client time to close an idle socket.
    const touch = (): void => sandbox.touch();
    const skips = c.req.header("x-daytona-skip-last-activity-update") === "true";
    const timer = skips ? undefined : setInterval(touch, ACTIVITY_MS).unref();
    const call = { isActivity: false, end: (): void => void upstream.destroy() };
    sandbox.proxied.add(call);
    upstream.once("close", () => {
      clearInterval(timer);
      sandbox.proxied.delete(call);
    });
    return http.tunnel(upstream, skips ? undefined : touch);
  });
}

/** The request as the guest gets it, without the route's prefix or the key. */
function forwarded({ url = "", headers }: IncomingMessage): string {
  const { authorization: _key, ...passed } = headers;
  const lines = Object.entries(passed).map(([name, value]) => `${name}: ${String(value)}\r\n`);
  return `GET ${url.replace(/^.*?\/proxy\/\d+\/?/, "/")} HTTP/1.1\r\n${lines.join("")}\r\n`;
}
