import * as z from "zod";
import { type HttpContext, type HttpServer, Refusal } from "../../kit/http.js";
import type { SimulatorAction } from "../../kit/types.js";
import { checked, errorReply } from "../requests.js";
import type { Cloud, Team } from "../team.js";

export type TeamRoute = (
  operation: string,
  action: SimulatorAction,
  handler: (c: HttpContext, team: Team) => Response | Promise<Response>,
) => void;

/** Adds routes that need an API key. */
export function teamRoutes(http: HttpServer, { teams }: Cloud): TeamRoute {
  const route = http.service({ prefix: "", refuse: errorReply });
  return (operation, action, handler) =>
    route(operation, action, (c) => {
      const team = teams.get(c.req.header("x-api-key") ?? "");
      if (team) return handler(c, team);
      throw new Refusal(401, "Invalid API key");
    });
}

const pageSchema = z.object({
  limit: z.coerce.number().int().min(1).max(100).default(100),
  nextToken: z.base64url().optional(),
});

/** A bare array, with its cursor in a header. Items come in the order of their keys. */
export function page(c: HttpContext, keyed: readonly (readonly [string, object])[]): Response {
  const { limit, nextToken = "" } = checked(pageSchema, c.req.query());
  const after = Buffer.from(nextToken, "base64url").toString();
  const rest = keyed.filter(([key]) => key > after).sort(([a], [b]) => (a < b ? -1 : 1));
  const items = rest.slice(0, limit);
  const [last = ""] = items.at(-1) ?? [];
  if (rest.length > limit) c.header("x-next-token", Buffer.from(last).toString("base64url"));
  return c.json(items.map(([, item]) => item));
}
