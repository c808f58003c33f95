// POST /sandboxes.
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { Route } from "../kit/http.js";
import type { Account, SavedSnapshot } from "./account.js";
import { BoatRefusal, bodyOf, hex, notFound, success } from "./envelopes.js";
import type { Blueprint, Sandbox } from "./sandbox.js";
import { sandboxView, VCPUS } from "./views.js";

const KEY_LIFE_MS = 86_400_000;
const RESERVED_VARIABLE =
  /^(ASCII_TOKEN|ASCII_API_URL|AGENT_ID|PRODUCT_MODE|ENVIRONMENT_ID|BOAT_ID|SERVICE_PREVIEW_TOKEN|BOAT_CLI_TOKEN)$/;

export const ttlSchema = z.int().min(1).max(2_592_000).nullable();

const createSchema = z.object({
  name: z.string().max(120).optional(),
  type: z.enum(["small", "default", "large", "xlarge"]).optional(),
  ttlSeconds: ttlSchema.default(3600),
  noEnv: z.boolean().default(false),
  environment: z.string().optional(),
  from: z.string().optional(),
  visibility: z.enum(["private", "shared"]).optional(),
  snapshots: z.boolean().optional(),
  monitoring: z.boolean().default(true),
  labels: z
    .record(
      z.string().regex(/^[A-Za-z0-9][A-Za-z0-9._/-]{0,62}$/),
      z.string().refine((value) => Buffer.byteLength(value) <= 256),
    )
    .refine((labels) => Object.keys(labels).length <= 20, "at most 20 labels")
    .default({}),
  env: z
    .record(
      z
        .string()
        .regex(/^[A-Za-z_][A-Za-z0-9_]{0,127}$/)
        .refine((name) => !RESERVED_VARIABLE.test(name), "reserved name"),
      z.string(),
    )
    .refine((env) => Object.keys(env).length <= 100, "at most 100 variables")
    .refine((env) => Buffer.byteLength(Object.entries(env).flat().join("")) <= 65_536, "over 64 KB")
    .optional(),
});

type CreateBody = z.output<typeof createSchema>;

interface KeyHolder {
  readonly body: string;
  readonly at: number;
  /** Undefined while the first request is unfinished. */
  made?: { readonly id: string; readonly view: object };
}

function sourceOf({ snapshots }: Account, from: string | undefined): SavedSnapshot["frozen"] {
  const frozen = snapshots.get(from ?? "")?.frozen;
  if (frozen || from === undefined) return frozen;
  throw new BoatRefusal(404, "snapshot_not_found", "No such snapshot or share code.");
}

export function blueprintFor(
  { switches }: Account,
  given: Partial<CreateBody>,
  source?: Blueprint,
): Blueprint {
  const { type = source?.type ?? "default", environment = "default", env, visibility } = given;
  if (source && VCPUS[type] < VCPUS[source.type])
    throw new BoatRefusal(409, "type_too_small", "The snapshot needs a larger machine.");
  if (switches.trial && type === "xlarge")
    throw new BoatRefusal(403, "trial_machine_class_not_allowed", "Trials cannot use xlarge.");
  if (given.environment !== undefined && !Object.hasOwn(switches.environments, environment))
    throw new BoatRefusal(400, "unknown_environment", "No environment has that name.");
  if (visibility === "shared" && !switches.organization)
    throw new BoatRefusal(400, "not_org_sandbox", "Only an organization's sandbox can be shared.");
  if (given.snapshots && switches.snapshotsOff)
    throw new BoatRefusal(409, "snapshots_off_for_account", "The account has snapshots off.");

  const hasOwnEnv = env && (Object.keys(env).length > 0 || switches.emptyEnvClears);
  return {
    name: given.name ?? `sandbox-${hex(6)}`,
    type,
    labels: given.labels ?? {},
    env: hasOwnEnv ? env : (source?.env ?? {}),
    environment: given.noEnv || source?.environment === null ? null : environment,
    snapshots: given.snapshots !== false && !switches.snapshotsOff,
    monitoring: given.monitoring ?? true,
    visibility: switches.organization ? (visibility ?? "shared") : null,
    foreign: false,
  };
}

function start(account: Account, body: CreateBody): Sandbox {
  const source = sourceOf(account, body.from);
  const blueprint = blueprintFor(account, body, source?.source);
  account.checkTtl(body.ttlSeconds);
  account.checkRoom();
  const sandbox = account.add(blueprint);
  sandbox.setTtl(body.ttlSeconds);
  sandbox.boot(source?.capture.loadInto(sandbox.machine));
  account.kit.effect("create", sandbox.id);
  return sandbox;
}

export function createRoute(route: Route, account: Account): void {
  const { clock } = account.kit;
  const keys = new Map<string, KeyHolder>();

  const holderOf = (key: string | undefined): KeyHolder | undefined => {
    for (const [oldest, { at }] of keys) {
      if (clock.now() - at < KEY_LIFE_MS) break;
      keys.delete(oldest);
    }
    const holder = key === undefined ? undefined : keys.get(key);
    const isFreed = account.switches.keyAfterDelete === "create" && holder?.made && !live(holder);
    return isFreed ? undefined : holder;
  };
  const live = ({ made }: KeyHolder): Sandbox | undefined => {
    const sandbox = account.sandboxes.get(made?.id ?? "");
    return sandbox?.deleted ? undefined : sandbox;
  };
  const replay = (holder: KeyHolder, body: string): { status: string; sandbox: object } => {
    if (holder.body !== body)
      throw new BoatRefusal(409, "idempotency_key_reused", "The key was used with another body.");
    if (!holder.made)
      throw new BoatRefusal(409, "idempotency_in_progress", "The first request is unfinished.");
    const sandbox = live(holder);
    if (!sandbox && account.switches.keyAfterDelete === "not-found") throw notFound("Sandbox");
    return {
      status: sandbox?.state === "idle" ? "ready" : "provisioning",
      sandbox: sandbox ? sandboxView(account, sandbox) : holder.made.view,
    };
  };

  route("POST /sandboxes", "create", async (c) => {
    const given = await bodyOf(c, createSchema, { env: "invalid_env", type: "invalid_type" });
    const body = await c.req.text();
    const key = c.req.header("idempotency-key");
    const created = (payload: object): Response =>
      success("sandbox.created", { ttlSeconds: given.ttlSeconds, ...payload }, 202);
    const earlier = holderOf(key);
    if (earlier) return created(replay(earlier, body));

    const holder: KeyHolder = { body, at: clock.now() };
    if (key !== undefined) keys.set(key, holder);
    try {
      if (account.switches.acceptMs > 0) await sleep(account.switches.acceptMs);
      const sandbox = start(account, given);
      holder.made = { id: sandbox.id, view: sandboxView(account, sandbox) };
      return created({ status: "provisioning", sandbox: holder.made.view });
    } finally {
      if (!holder.made && key !== undefined) keys.delete(key);
    }
  });
}
