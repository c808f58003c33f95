// Reading, listing, renewing, stopping and resuming sandboxes.
import * as z from "zod";
import type { Route } from "../kit/http.js";
import type { Account } from "./account.js";
import { ttlSchema } from "./create.js";
import { BoatRefusal, bodyOf, notFound, queryOf, success } from "./envelopes.js";
import type { Sandbox } from "./sandbox.js";
import { sandboxView } from "./views.js";

const ttlBody = z.object({ ttlSeconds: ttlSchema.optional() });
const updateBody = ttlBody.extend({ name: z.string().min(1).max(120).optional() });
const stopBody = z.object({ force: z.boolean().default(false) });
const listQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(200).default(100),
  cursor: z
    .string()
    .regex(/^\d+\.bx_\w+$/)
    .optional(),
  sort: z.enum(["asc", "desc"]).default("desc"),
  state: z.string().optional(),
  name: z.string().optional(),
  namePrefix: z.string().default(""),
  label: z.string().includes("=").optional(),
  org: z.string().optional(),
});

/** Sorts by age, and stays valid as a cursor after its sandbox is gone. */
const placeOf = ({ createdAt, id }: Sandbox): string => `${createdAt}.${id}`;

function checkResumable(sandbox: Sandbox): void {
  const conflict = (code: string, message: string): Error => new BoatRefusal(409, code, message);
  const { state, stop, blueprint } = sandbox;
  if (sandbox.isStarting) throw conflict("sandbox_resuming", "The sandbox is already starting.");
  if (state === "archiving") {
    const more = { retryAfterSeconds: 1, details: { operation: stop } };
    throw new BoatRefusal(409, "sandbox_stopping", "The sandbox is stopping.", more);
  }
  if (state === "idle" && stop?.status !== "failing")
    throw conflict("sandbox_running_stop_first", "The sandbox is running.");
  if (!blueprint.snapshots) throw conflict("snapshots_disabled", "The sandbox has snapshots off.");
  if (sandbox.dataExpiredAt) throw conflict("snapshot_data_expired", "The disk has been purged.");
}

export function lifecycleRoutes(route: Route, account: Account): void {
  const { kit } = account;
  const view = (sandbox: Sandbox): object => sandboxView(account, sandbox);

  route("GET /sandboxes", "list", (c) => {
    const { limit, cursor, sort, state, name, namePrefix } = queryOf(c, listQuery);
    const wanted = (c.req.queries("label") ?? []).map((pair) => pair.split(/=(.*)/s));
    const listedUpTo = kit.clock.now() - account.switches.listLagMs;
    const precedes = (a: string, b: string): boolean => (sort === "asc" ? a < b : a > b);
    const matches = [...account.sandboxes.values()]
      .filter(({ blueprint }) =>
        wanted.every(([key = "", value]) => blueprint.labels[key] === value),
      )
      .filter(({ blueprint }) => !(blueprint.foreign && blueprint.visibility === "private"))
      .filter((one) => one.name.startsWith(namePrefix))
      .filter((one) => name === undefined || one.name === name)
      .filter((one) => !one.deleted && one.state !== "cancelled" && one.createdAt <= listedUpTo)
      .filter((one) => state?.split(",").includes(one.state) ?? true)
      .filter((one) => cursor === undefined || precedes(cursor, placeOf(one)))
      .sort((a, b) => (precedes(placeOf(a), placeOf(b)) ? -1 : 1));
    const last = matches.length > limit ? matches[limit - 1] : undefined;
    return success("sandbox.list", {
      sandboxes: matches.slice(0, limit).map(view),
      pageInfo: { nextCursor: last ? placeOf(last) : null, hasMore: last !== undefined, limit },
    });
  });

  route("GET /sandboxes/:id", "read", async (c) => {
    const id = c.req.param("id");
    const known = account.sandboxes.get(id ?? "");
    if (known?.state !== "cancelled" || known.deleted)
      return success("sandbox.info", { sandbox: view(account.find(id)) });
    // A cancelled sandbox is shown once, and with these fields alone.
    await account.remove(known);
    return success("sandbox.info", { sandbox: { id, state: known.state, error: known.error } });
  });

  route("PATCH /sandboxes/:id", "renew", async (c) => {
    const { ttlSeconds, name } = await bodyOf(c, updateBody, { name: "invalid_name" });
    const sandbox = account.find(c.req.param("id"));
    if (ttlSeconds === undefined && name === undefined)
      throw new BoatRefusal(400, "no_changes", "Nothing to change.");
    if (ttlSeconds !== undefined) {
      account.checkTtl(ttlSeconds);
      sandbox.setTtl(ttlSeconds);
      kit.effect("renew", sandbox.id);
    }
    sandbox.name = name ?? sandbox.name;
    return success("sandbox.updated", { sandbox: view(sandbox) });
  });

  route("POST /sandboxes/:id/stop", "suspend", async (c) => {
    const { force } = await bodyOf(c, stopBody);
    const sandbox = account.find(c.req.param("id"));
    const { id, stop: before } = sandbox;
    // As the live service was seen to answer. Its OpenAPI document says 200.
    if (sandbox.state === "archived")
      throw new BoatRefusal(400, "stop_failed", "The sandbox could not be stopped.");
    const operation = sandbox.requestStop(force);
    if (operation !== before) kit.effect("suspend", id);
    const statusUrl = `/api/v1/sandboxes/${id}/stops/${operation.id}`;
    const payload = { id, status: "archiving", sandbox: null, operation, statusUrl };
    return success("sandbox.stopping", payload, 202);
  });

  route("GET /sandboxes/:id/stops/:stop", "read", (c) => {
    const { id, stop } = account.find(c.req.param("id"));
    if (stop?.id !== c.req.param("stop")) throw notFound("Stop operation");
    return success("stop.status", { id, stop });
  });

  route("POST /sandboxes/:id/recover", "resume", (c) => {
    const sandbox = account.find(c.req.param("id"));
    sandbox.recover();
    kit.effect("resume", sandbox.id);
    return success("sandbox.recovering", { status: "recovering", message: "Restarting." });
  });

  route("POST /sandboxes/:id/resume", "resume", async (c) => {
    const given = await bodyOf(c, ttlBody);
    const sandbox = account.find(c.req.param("id"));
    const { ttlSeconds = sandbox.ttlSeconds } = given;
    checkResumable(sandbox);
    account.checkTtl(ttlSeconds);
    account.checkRoom();
    sandbox.resume(ttlSeconds);
    kit.effect("resume", sandbox.id);
    return success("sandbox.resuming", { id: sandbox.id, status: "resuming", sandbox: null }, 202);
  });
}
