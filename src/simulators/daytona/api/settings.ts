import * as z from "zod";
import { type HttpContext, originOf, Refusal, type Route } from "../../kit/http.js";
import type { Cloud } from "../cloud.js";
import { checkIntervals, deadlineFor, LONGEST_ARCHIVE_MINUTES, minutesSchema } from "../create.js";
import { bodyOf, checked } from "../errors.js";
import type { SandboxRecord } from "../records.js";

const labelsSchema = z.object({ labels: z.record(z.string(), z.string()) });
const networkSchema = z.object({ networkBlockAll: z.boolean().default(false) });

/** The calls that change a sandbox's record and leave its state alone. */
export function settingsRoutes(route: Route, { kit, account, sandboxes }: Cloud): void {
  const apply = (c: HttpContext, change: Partial<SandboxRecord>): object => {
    account.require("write:sandboxes");
    const sandbox = sandboxes.get(c.req.param("id"));
    checkIntervals({ ...sandbox.record, ...change });
    kit.effect(c.get("request").action, sandbox.record.id);
    sandbox.update(change);
    return sandboxes.show(sandbox.record, originOf(c));
  };
  const minutesOf = (c: HttpContext, schema = minutesSchema): number =>
    checked(schema, Number(c.req.param("minutes")));
  const interval = (name: string, change: (c: HttpContext) => Partial<SandboxRecord>): void =>
    route(`POST /sandbox/:id/${name}/:minutes`, "other", (c) =>
      c.json(apply(c, change(c)), account.isOlder ? 201 : 200),
    );

  interval("autostop", (c) => ({ autoStopInterval: minutesOf(c) }));
  interval("autopause", (c) => ({ autoPauseInterval: minutesOf(c) }));
  interval("autoarchive", (c) => ({
    autoArchiveInterval: minutesOf(c) || LONGEST_ARCHIVE_MINUTES,
  }));
  interval("autodelete", (c) => ({ autoDeleteInterval: minutesOf(c, z.int()) }));

  route("POST /sandbox/:id/ttl/:minutes", "renew", (c) => {
    if (account.switches.ttlNeedsRunning && !sandboxes.get(c.req.param("id")).isUp) {
      throw new Refusal(400, "Sandbox is not started");
    }
    return c.json(apply(c, { autoDestroyAt: deadlineFor(account, minutesOf(c)) }));
  });

  route("PUT /sandbox/:id/labels", "other", async (c) => {
    const change = await bodyOf(c, labelsSchema);
    apply(c, change);
    return c.json(change);
  });

  route("POST /sandbox/:id/network-settings", "other", async (c) => {
    if (account.switches.limitedEgress) {
      throw new Refusal(400, "Network access is restricted for this organization");
    }
    return c.json(apply(c, await bodyOf(c, networkSchema)));
  });
}
