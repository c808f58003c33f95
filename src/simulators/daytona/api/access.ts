import type { IncomingMessage, ServerResponse } from "node:http";
import * as z from "zod";
import { originOf, type Route } from "../../kit/http.js";
import { Previews } from "../../kit/previews.js";
import type { Cloud } from "../cloud.js";
import { checked } from "../errors.js";
import type { Sandbox } from "../sandbox.js";

const portSchema = z.coerce.number().int().min(1).max(65_535);
const NEVER_PUBLIC = new Set([2280, 22_222, 33_333]);

/** The addresses by which a sandbox is reached. Neither call checks that it runs. */
export function accessRoutes(route: Route, { kit, sandboxes }: Cloud): void {
  const previews = new Previews(kit.connections);

  route("GET /sandbox/:id/toolbox-proxy-url", "read", (c) => {
    const { record } = sandboxes.get(c.req.param("id"));
    return c.json({ url: sandboxes.show(record, originOf(c)).toolboxProxyUrl });
  });

  route("GET /sandbox/:id/ports/:port/preview-url", "preview", async (c) => {
    const port = checked(portSchema, c.req.param("port"));
    const sandbox = sandboxes.get(c.req.param("id"));
    const url = await previews.open(`${port}-${sandbox.record.id}`, originOf(c), {
      admit: (incoming, outgoing) => admit(sandbox, port, incoming, outgoing),
      connect: () => sandbox.machine.connect(port),
    });
    return c.json({ sandboxId: sandbox.record.id, url, token: sandbox.token });
  });
}

function admit(
  sandbox: Sandbox,
  port: number,
  { url = "", headers }: IncomingMessage,
  outgoing: ServerResponse,
): boolean {
  const query = new URLSearchParams(url.split("?")[1]);
  const token = headers["x-daytona-preview-token"] ?? query.get("DAYTONA_SANDBOX_AUTH_KEY") ?? "";
  const isOpen = sandbox.record.public && !NEVER_PUBLIC.has(port);
  if (!isOpen && !sandbox.acceptsToken(String(token))) {
    if (query.has("daytona-login")) outgoing.writeHead(200).end("Log in to Daytona\n");
    else outgoing.writeHead(307, { location: "/?daytona-login" }).end();
    return false;
  }
  if (!sandbox.isUp) outgoing.writeHead(400).end("bad request: is the sandbox started?\n");
  else if (headers["x-daytona-skip-last-activity-update"] !== "true") sandbox.touch();
  return sandbox.isUp;
}
