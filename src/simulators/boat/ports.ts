// Hosted ports. A route, once added, stays for the sandbox's life.
import type { IncomingMessage, ServerResponse } from "node:http";
import * as z from "zod";
import { originOf, type Route } from "../kit/http.js";
import { Previews } from "../kit/previews.js";
import type { Account } from "./account.js";
import { BoatRefusal, bodyOf, hex, success } from "./envelopes.js";
import type { Sandbox } from "./sandbox.js";

const MOST_PORTS = 50;

const isReserved = (port: number): boolean =>
  [22, 6080, 8090, 8911].includes(port) || (port >= 47_984 && port <= 48_010);

const hostBody = z.object({
  port: z
    .int()
    .min(1)
    .max(65_535)
    .refine((port) => !isReserved(port), "reserved"),
  public: z.boolean().default(false),
  localhost: z.boolean().default(false),
});

interface HostedPort {
  /**
   * Undefined while the port is public. The cookie differs from the token, as Boat does not
   * document them as equal.
   */
  secrets?: { readonly token: string; readonly cookie: string } | undefined;
}

/** The token in a URL is exchanged for a cookie and a redirect. Only the cookie opens the port. */
function admit({ secrets }: HostedPort, incoming: IncomingMessage, reply: ServerResponse): boolean {
  if (!secrets) return true;
  const url = new URL(incoming.url ?? "/", "http://port.invalid");
  const cookie = `_port_auth=${secrets.cookie}`;
  if (url.searchParams.get("_token") === secrets.token) {
    url.searchParams.delete("_token");
    const location = url.pathname + url.search;
    reply.writeHead(302, { location, "set-cookie": `${cookie}; Path=/; HttpOnly` }).end();
    return false;
  }
  if (incoming.headers.cookie?.split(/; */).includes(cookie)) return true;
  reply.writeHead(401).end();
  return false;
}

export function portRoute(route: Route, account: Account): void {
  const previews = new Previews(account.kit.connections);
  const hosted = new WeakMap<Sandbox, Map<number, HostedPort>>();

  route("POST /sandboxes/:id/host", "preview", async (c) => {
    const { port, localhost, public: isPublic } = await bodyOf(c, hostBody);
    const sandbox = await account.guestFor(c, "command");
    const ports = hosted.get(sandbox) ?? new Map<number, HostedPort>();
    if (!ports.has(port) && ports.size >= MOST_PORTS)
      throw new BoatRefusal(400, "invalid_hosted_ports", "At most 50 ports can be hosted.");
    const entry = ports.get(port) ?? { secrets: { token: hex(32), cookie: hex(32) } };
    hosted.set(sandbox, ports.set(port, entry));
    if (isPublic) entry.secrets = undefined;

    const origin = await previews.open(`${sandbox.id}:${port}`, originOf(c), {
      admit: (incoming, outgoing) => admit(entry, incoming, outgoing),
      connect: () =>
        sandbox.state === "idle" && !sandbox.deleted
          ? sandbox.machine.connect(port)
          : Promise.reject(new Error("The sandbox is not up.")),
    });
    const { secrets } = entry;
    return success("port.hosted", {
      success: true,
      port,
      localhost,
      url: secrets ? `${origin}/?_token=${secrets.token}` : origin,
      isProtected: secrets !== undefined,
      access: secrets ? "private" : "public",
    });
  });
}
