import * as z from "zod";
import { type HttpContext, Refusal, type Route } from "../../kit/http.js";
import type { Cloud } from "../cloud.js";
import { bodyOf } from "../errors.js";
import type { WarmPoolRecord } from "../records.js";

const poolSchema = z.object({
  snapshot: z.string(),
  pool: z.int().min(0),
  target: z.string().optional(),
});

export function warmPoolRoutes(route: Route, { kit, account, snapshots }: Cloud): void {
  const pools = (c: HttpContext): Map<string, WarmPoolRecord> => {
    const status = account.switches.warmPoolsStatus;
    if (status === 200) return snapshots.pools;
    throw new Refusal(
      status,
      status === 404 ? `Cannot ${c.req.method} ${c.req.path}` : "Access denied",
    );
  };

  route("GET /warm-pools", "list", (c) => c.json([...pools(c).values()]));

  route("POST /warm-pools", "other", async (c) => {
    const { snapshot, pool, target } = await bodyOf(c, poolSchema);
    const { cpu, mem, disk } = snapshots.get(snapshot).record;
    const now = kit.clock.iso();
    const record: WarmPoolRecord = {
      id: crypto.randomUUID(),
      organizationId: account.id,
      snapshot,
      target: account.region(target),
      pool,
      currentSize: pool,
      cpu,
      mem,
      disk,
      osUser: "daytona",
      env: {},
      createdAt: now,
      updatedAt: now,
    };
    pools(c).set(record.id, record);
    kit.effect("other", record.id);
    return c.json(record, 201);
  });

  route("DELETE /warm-pools/:id", "other", (c) => {
    const id = c.req.param("id") ?? "";
    if (!pools(c).delete(id)) throw new Refusal(404, `Warm pool ${id} not found`);
    kit.effect("other", id);
    return c.body(null, 204);
  });
}
