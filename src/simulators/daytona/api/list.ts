import * as z from "zod";
import { originOf, Refusal, type Route } from "../../kit/http.js";
import { checked } from "../errors.js";
import { compareText } from "../records.js";
import type { ListItem, Sandboxes } from "../sandboxes.js";

export const limitSchema = z.coerce.number().int().min(1).max(200).default(100);

/** Text that holds JSON. */
function encoded<Output>(schema: z.ZodType<Output>, encoding: BufferEncoding): z.ZodType<Output> {
  return z.preprocess((text) => {
    try {
      return JSON.parse(Buffer.from(String(text), encoding).toString()) as unknown;
    } catch {
      return text;
    }
  }, schema);
}

/** An item's place in the order: its sort key, then its id. */
type Place = readonly [string, string];

const querySchema = z.object({
  limit: limitSchema,
  cursor: encoded<Place>(z.tuple([z.string(), z.string()]), "base64url").optional(),
  labels: encoded(z.record(z.string(), z.string()), "utf8").optional(),
  name: z.string().toLowerCase().default(""),
  id: z.string().toLowerCase().default(""),
  sort: z.enum(["lastActivityAt", "createdAt", "name"]).default("lastActivityAt"),
  order: z.enum(["asc", "desc"]).default("desc"),
  includeErroredDeleted: z.stringbool().default(false),
});

/** Reads the search index, so it misses new sandboxes and shows deleted ones. */
export function listRoute(route: Route, sandboxes: Sandboxes): void {
  // These two are matched before `/sandbox/:id`, so they shadow a sandbox with the same name.
  route("GET /sandbox/paginated", "list", (c) => {
    const items = Array.from(sandboxes.index.values(), (item) => sandboxes.show(item, originOf(c)));
    return c.json({ items, total: items.length, page: 1, totalPages: 1 });
  });
  route("GET /sandbox/for-runner", "list", () => {
    throw new Refusal(403, "Access denied");
  });

  route("GET /sandbox", "list", (c) => {
    const query = checked(querySchema, c.req.query());
    const { states, regionIds, snapshots, sandboxClasses } = c.req.queries();
    const labels = Object.entries(query.labels ?? {});
    const placeOf = (item: ListItem): Place => [item[query.sort], item.id];
    const compare = (left: Place, right: Place): number =>
      (compareText(left[0], right[0]) || compareText(left[1], right[1])) *
      (query.order === "asc" ? 1 : -1);
    const matches = (item: ListItem): boolean =>
      labels.every(([key, value]) => item.labels[key] === value) &&
      item.name.toLowerCase().startsWith(query.name) &&
      item.id.startsWith(query.id) &&
      (states?.includes(item.state) ?? true) &&
      (regionIds?.includes(item.target) ?? true) &&
      (snapshots?.includes(item.snapshot ?? "") ?? true) &&
      (sandboxClasses?.includes(item.sandboxClass) ?? true) &&
      (query.includeErroredDeleted ||
        item.state !== "error" ||
        item.desiredState !== "destroyed") &&
      (!query.cursor || compare(placeOf(item), query.cursor) > 0);

    const found = [...sandboxes.index.values()].filter(matches);
    found.sort((left, right) => compare(placeOf(left), placeOf(right)));
    const last = found.length > query.limit ? found[query.limit - 1] : undefined;
    const origin = originOf(c);
    return c.json({
      items: found.slice(0, query.limit).map((item) => sandboxes.show(item, origin)),
      nextCursor: last ? Buffer.from(JSON.stringify(placeOf(last))).toString("base64url") : null,
    });
  });
}
