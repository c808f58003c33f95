import * as z from "zod";
import { Refusal } from "../../kit/http.js";
import { checked } from "../requests.js";
import { missing } from "../team.js";
import { page, type TeamRoute } from "./route.js";
import { detailed, listed, listedStateOf } from "./views.js";

const LATEST_MS = 10 ** 15;

const listSchema = z.object({
  metadata: z.string().optional(),
  order: z.enum(["asc", "desc"]).default("desc"),
  startedAfter: z.iso.datetime({ offset: true }).optional(),
  template: z.string().optional(),
});
const statesSchema = z.array(z.enum(["running", "paused"]));

function unescape(text: string): string {
  try {
    return decodeURIComponent(text.replaceAll("+", " "));
  } catch {
    throw new Refusal(400, "Error parsing metadata");
  }
}

/** After the query's own decoding come two more: of the whole, then of each key and value. */
function filterOf(text: string | undefined): string[][] {
  if (text === undefined) return [];
  const pairs = unescape(text)
    .split("&")
    .map((pair) => pair.split("=").map(unescape));
  if (pairs.every(({ length }) => length === 2)) return pairs;
  throw new Refusal(400, "Error parsing metadata: invalid key value pair");
}

export function readRoutes(route: TeamRoute): void {
  route("GET /v2/sandboxes", "list", (c, team) => {
    const { metadata, order, startedAfter, template } = checked(listSchema, c.req.query());
    const asked = c.req.queries("state")?.flatMap((states) => states.split(","));
    const states = checked(statesSchema, asked ?? ["running", "paused"]);
    const pairs = filterOf(metadata);
    const matches = [...team.sandboxes.values()].filter((sandbox) => {
      const { metadata: has, template: from } = sandbox.blueprint;
      return (
        states.some((state) => state === listedStateOf(sandbox)) &&
        pairs.every(([key = "", value]) => has[key] === value) &&
        (!startedAfter || sandbox.startedAt >= Date.parse(startedAfter)) &&
        (!template || [from.id, from.alias].includes(template))
      );
    });
    const rank = (time: number): number => (order === "asc" ? LATEST_MS + time : LATEST_MS - time);
    return page(
      c,
      matches.map((sandbox) => [`${rank(sandbox.startedAt)} ${sandbox.id}`, listed(sandbox)]),
    );
  });

  route("GET /sandboxes/:id", "read", (c, team) => {
    const sandbox = team.sandbox(c.req.param("id"));
    if (sandbox.phase === "killing") throw missing(sandbox.id);
    return c.json(detailed(sandbox));
  });

  route("GET /teams/:id/metrics/max", "other", (c, team) => {
    const { kit, switches } = team.cloud;
    const asked = checked(z.guid(), c.req.param("id"));
    if (asked !== team.id) {
      const named = `You (${team.id}) are not authorized to access this team's (${asked}) metrics`;
      throw new Refusal(403, switches.namesTeam ? named : "Forbidden");
    }
    const timestampUnix = Math.floor(kit.clock.now() / 1000);
    return c.json({ timestamp: kit.clock.iso(), timestampUnix, value: team.sandboxes.size });
  });
}
