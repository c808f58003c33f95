import * as z from "zod";
import type { HttpContext } from "../../kit/http.js";
import { bodyOf } from "../requests.js";
import type { Phase, Sandbox } from "../sandbox.js";
import { busy, missing, type Team } from "../team.js";
import { egressOf, rulesShape } from "./egress.js";
import type { TeamRoute } from "./route.js";
import { started } from "./views.js";

const timeout = z.int().min(0);
const timeoutSchema = z.object({ timeout });
const pauseSchema = z.object({ memory: z.boolean().default(true) });
const networkSchema = z.object({ ...rulesShape, allow_internet_access: z.boolean().optional() });

/** The sandbox in the path, once it is in none of these phases. */
async function after(c: HttpContext, team: Team, ...phases: Phase[]): Promise<Sandbox> {
  for (;;) {
    const sandbox = team.sandbox(c.req.param("id"));
    if (!phases.includes(sandbox.phase)) return sandbox;
    await Promise.all([sandbox.settled, new Promise(setImmediate)]);
  }
}

/** A paused sandbox is not in the running set, so it is answered like a dead one. */
export function running(c: HttpContext, team: Team): Sandbox {
  const sandbox = team.sandbox(c.req.param("id"));
  if (sandbox.phase === "running") return sandbox;
  throw ["paused", "resuming"].includes(sandbox.phase) ? missing(sandbox.id) : busy(sandbox);
}

async function resume(
  c: HttpContext,
  team: Team,
  sandbox: Sandbox,
  seconds: number,
): Promise<Response> {
  if (sandbox.phase !== "paused") throw busy(sandbox);
  team.admit(seconds);
  team.cloud.kit.effect("resume", sandbox.id);
  await sandbox.change("resuming", () => sandbox.run(seconds));
  return c.json(started(sandbox), 201);
}

/** Wakes a paused sandbox, and extends a running one without ever shortening it. */
async function connect(c: HttpContext, team: Team, seconds: number): Promise<Response> {
  team.checkTimeout(seconds);
  const sandbox = await after(c, team, "snapshotting", "pausing", "resuming");
  if (sandbox.phase !== "running") return resume(c, team, sandbox, seconds);
  const deadline = team.deadline(sandbox, seconds);
  if (deadline > sandbox.endAt) {
    team.cloud.kit.effect("renew", sandbox.id);
    sandbox.expireAt(deadline);
  }
  return c.json(started(sandbox));
}

export function lifecycleRoutes(route: TeamRoute): void {
  route("DELETE /sandboxes/:id", "destroy", async (c, team) => {
    const sandbox = team.sandbox(c.req.param("id"));
    if (sandbox.phase === "killing") throw missing(sandbox.id);
    team.cloud.kit.effect("destroy", sandbox.id);
    await sandbox.change("killing", () => sandbox.remove());
    return c.body(null, 204);
  });

  route("POST /sandboxes/:id/timeout", "renew", async (c, team) => {
    const { timeout: seconds } = await bodyOf(c, timeoutSchema);
    const sandbox = running(c, team);
    team.cloud.kit.effect("renew", sandbox.id);
    sandbox.expireAt(team.deadline(sandbox, seconds));
    return c.body(null, 204);
  });

  route("PUT /sandboxes/:id/network", "other", async (c, team) => {
    const { allow_internet_access: allowInternetAccess, ...rules } = await bodyOf(c, networkSchema);
    running(c, team).egress = egressOf({ ...rules, allowInternetAccess });
    return c.body(null, 204);
  });

  route("POST /sandboxes/:id/pause", "suspend", async (c, team) => {
    const { memory } = await bodyOf(c, pauseSchema);
    const sandbox = await after(c, team, "snapshotting");
    if (sandbox.phase === "killing") throw missing(sandbox.id);
    if (sandbox.phase === "running") {
      team.cloud.kit.effect("suspend", sandbox.id);
      await sandbox.change("pausing", () => sandbox.pause(memory ? "full" : "filesystem"));
    } else if (sandbox.phase === "pausing") await sandbox.settled;
    else throw busy(sandbox);
    return c.body(null, 204);
  });

  route("POST /v2/sandboxes/:id/connect", "resume", async (c, team) =>
    connect(c, team, (await bodyOf(c, timeoutSchema.partial())).timeout ?? 300),
  );
  route("POST /sandboxes/:id/connect", "resume", async (c, team) =>
    connect(c, team, (await bodyOf(c, timeoutSchema)).timeout),
  );
  route("POST /sandboxes/:id/resume", "resume", async (c, team) => {
    const { timeout: seconds = 15 } = await bodyOf(c, timeoutSchema.partial());
    return resume(c, team, team.sandbox(c.req.param("id")), seconds);
  });
}
