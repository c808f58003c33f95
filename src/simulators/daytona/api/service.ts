import { type HttpServer, Refusal } from "../../kit/http.js";
import { RateWindow } from "../../kit/rate-limit.js";
import { Builds } from "../builds.js";
import type { Cloud } from "../cloud.js";
import { apiError } from "../errors.js";
import { accessRoutes } from "./access.js";
import { lifecycleRoutes } from "./lifecycle.js";
import { listRoute } from "./list.js";
import { organizationRoutes } from "./organization.js";
import { settingsRoutes } from "./settings.js";
import { snapshotRoutes } from "./snapshots.js";
import { volumeRoutes } from "./volumes.js";
import { warmPoolRoutes } from "./warm-pools.js";

/** The control plane, under `/api`. */
export function serveApi(http: HttpServer, cloud: Cloud): void {
  const { kit, account } = cloud;
  const failedAuth = new RateWindow(kit.clock, account.switches.failedAuthLimit ?? Infinity, 60);
  const route = http.service({
    prefix: "/api",
    guard(c) {
      c.header("X-Daytona-Api-Version", account.version);
      if (!account.accepts(c.req.header("authorization"))) {
        throw new Refusal(401, "Invalid credentials");
      }
    },
    refuse(refusal, c) {
      const retryAfterSeconds = refusal.status === 401 ? failedAuth.take() : undefined;
      if (retryAfterSeconds === undefined) return apiError(account, refusal, c);
      const details = { code: "failed-auth", retryAfterSeconds };
      return apiError(account, new Refusal(429, "Too Many Requests", details), c);
    },
  });
  organizationRoutes(route, account);
  listRoute(route, cloud.sandboxes);
  lifecycleRoutes(route, cloud);
  settingsRoutes(route, cloud);
  accessRoutes(route, cloud);
  const builds = new Builds(account);
  builds.serve(http, route, cloud.snapshots);
  snapshotRoutes(route, cloud, builds);
  warmPoolRoutes(route, cloud);
  volumeRoutes(route, cloud);
}
