import type { HttpServer } from "../../kit/http.js";
import type { Cloud } from "../cloud.js";
import { downloadRoutes } from "./downloads.js";
import { executeRoute } from "./execute.js";
import { portRoute } from "./ports.js";
import { serveProxy } from "./proxy.js";
import { uploadRoutes } from "./uploads.js";

/** The daemon inside each sandbox, behind its proxy. */
export function serveToolbox(http: HttpServer, cloud: Cloud): void {
  const { account } = cloud;
  const route = serveProxy(http, cloud);
  executeRoute(route, account);
  portRoute(route, http);
  uploadRoutes(route, account);
  downloadRoutes(route, account);
  route("GET /work-dir", "read", (c, guest) => c.json({ dir: guest().home }));
  route("GET /user-home-dir", "read", (c, guest) => c.json({ dir: guest().home }));
  route("GET /version", "read", (c) => c.json({ version: account.version }));
}
