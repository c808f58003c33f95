// The proxy in front of every sandbox, which routes by two headers.
import type { IncomingMessage, ServerResponse } from "node:http";
import { type HttpContext, type HttpServer, Refusal, type Route } from "../../kit/http.js";
import { forward } from "../../kit/previews.js";
import { errorReply } from "../requests.js";
import type { Sandbox } from "../sandbox.js";
import type { Cloud } from "../team.js";

const ENVD_PORT = "49983";

export type EnvdRoute = (
  operation: string,
  action: Parameters<Route>[1],
  handler: (c: HttpContext, sandbox: Sandbox) => Response | Promise<Response>,
) => void;

interface Rejection {
  readonly sandboxId: string;
  readonly message: string;
  readonly code: number;
  readonly port?: number;
}

/** Never wakes a sandbox. The connection is dropped when the sandbox stops running. */
function reach(cloud: Cloud, outgoing: ServerResponse): Sandbox | Rejection {
  const sandboxId = String(outgoing.req.headers["e2b-sandbox-id"]);
  const sandbox = cloud.sandboxes.get(sandboxId);
  if (sandbox?.phase === "snapshotting")
    return { sandboxId, message: "The sandbox is still transitioning", code: 409 };
  if (sandbox?.phase !== "running")
    return { sandboxId, message: "The sandbox was not found", code: 502 };
  // The server, the kit and a fault listen to it too.
  sandbox.connections.add(outgoing.setMaxListeners(20));
  outgoing.once("close", () => sandbox.connections.delete(outgoing));
  return sandbox;
}

function checkUser(c: HttpContext): void {
  const basic = c.req.header("authorization")?.replace(/^Basic /, "");
  const named = basic && Buffer.from(basic, "base64").toString().replace(/:.*/s, "");
  const user = c.req.query("username") ?? named ?? "user";
  if (user !== "user") throw new Refusal(401, `invalid username: '${user}'`);
}

export function envdRoutes(http: HttpServer, cloud: Cloud): EnvdRoute {
  const route = http.service({ prefix: "", refuse: errorReply });
  return (operation, action, handler) =>
    route(operation, action, (c) => {
      const found = reach(cloud, c.env.outgoing);
      if ("code" in found) return Response.json(found, { status: found.code });
      const needsToken = found.blueprint.isSecure && operation !== "GET /health";
      if (needsToken && c.req.header("x-access-token") !== found.accessToken)
        throw new Refusal(401, "unauthorized access, please provide a valid access token");
      checkUser(c);
      return handler(c, found);
    });
}

/** Serves a request for any port but envd's, and gives false for the rest. */
export function servePreview(
  cloud: Cloud,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
): boolean {
  const { "e2b-sandbox-port": text = ENVD_PORT, "e2b-traffic-access-token": token } =
    incoming.headers;
  if (text === ENVD_PORT) return false;
  const port = Number(text);
  const reject = (rejection: Rejection): void => {
    outgoing.writeHead(rejection.code, { "content-type": "application/json" });
    outgoing.end(JSON.stringify(rejection));
  };
  const found = reach(cloud, outgoing);
  if ("code" in found) reject(found);
  else if (!found.blueprint.isPublic && token !== found.trafficToken)
    reject({
      sandboxId: found.id,
      message: "The traffic access token is missing or wrong",
      code: 403,
    });
  else {
    found.machine.connect(port).then(
      (socket) => forward(incoming, outgoing, { connect: async () => socket }),
      () => reject({ sandboxId: found.id, message: "The port is not open", code: 502, port }),
    );
  }
  return true;
}
