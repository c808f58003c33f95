import { posix } from "node:path";
import * as z from "zod";
import { type HttpContext, Refusal } from "../../kit/http.js";
import { bodyOf, checked } from "../requests.js";
import type { Blueprint, Sandbox, Template } from "../sandbox.js";
import { BASE, type Team } from "../team.js";
import { egressOf, rulesShape } from "./egress.js";
import type { TeamRoute } from "./route.js";
import { started } from "./views.js";

const strings = z.record(z.string(), z.string());
const createSchema = z.object({
  templateID: z.string().regex(/^([\w-]+\/)?[\w-]+(:[\w.-]+)?$/),
  timeout: z.int().positive().optional(),
  metadata: strings.default({}),
  envVars: strings.default({}),
  secure: z.boolean().default(false),
  allow_internet_access: z.boolean().optional(),
  network: z.object({ ...rulesShape, allowPublicTraffic: z.boolean().default(true) }).prefault({}),
  autoPause: z.boolean().default(false),
  autoPauseMemory: z.boolean().default(true),
  autoResume: z.object({ enabled: z.literal(false, "is not simulated") }).optional(),
  volumeMounts: z.array(z.object({ name: z.string(), path: z.string() })).default([]),
});
const keySchema = z.string().regex(/^[a-z0-9-]{1,255}$/);

type Body = z.output<typeof createSchema>;

function templateOf(team: Team, text: string): Template {
  const isBase = [BASE.id, BASE.alias].includes(text.toLowerCase().replace(/:default$/, ""));
  const template = isBase ? BASE : team.snapshot(text);
  if (template) return template;
  throw new Refusal(404, `template '${text}' not found`);
}

function mountsOf(team: Team, { volumeMounts }: Body): Blueprint["mounts"] {
  if (volumeMounts.length > 0 && !team.cloud.switches.volumes)
    throw new Refusal(400, "Volume mounts are not enabled");
  return volumeMounts.map(({ name, path }, index) => {
    const volume = [...team.volumes.values()].find((each) => each.name === name);
    if (!volume) throw new Refusal(400, `volume '${name}' not found`);
    const isRepeat = volumeMounts.findIndex((other) => other.path === path) < index;
    if (isRepeat || posix.resolve("/", path) !== path)
      throw new Refusal(400, `mount path '${path}' must be absolute, normalised and unique`);
    return { name, path, source: volume.source };
  });
}

export function blueprintOf(team: Team, input: object, isV2 = true): Blueprint {
  const body = checked(createSchema, input);
  const { envVars, autoPause, autoPauseMemory, network } = body;
  const isSecure = isV2 || body.secure;
  if (!autoPauseMemory && !autoPause) throw new Refusal(400, "autoPauseMemory needs autoPause");
  if (!network.allowPublicTraffic && !isSecure)
    throw new Refusal(400, "Restricting public traffic needs a secured sandbox");
  const template = templateOf(team, body.templateID);
  return {
    template,
    metadata: body.metadata,
    envVars: Object.keys(envVars).length > 0 ? envVars : (template.envVars ?? {}),
    isSecure,
    isPublic: network.allowPublicTraffic,
    egress: egressOf({ ...network, allowInternetAccess: body.allow_internet_access }),
    autoPause: autoPause ? (autoPauseMemory ? "full" : "filesystem") : undefined,
    mounts: mountsOf(team, body),
    envdVersion: team.cloud.switches.envdVersion,
  };
}

/** Nothing shows the sandbox until this resolves, whether or not its client still waits. */
export async function start(team: Team, blueprint: Blueprint, seconds: number): Promise<Sandbox> {
  team.admit(seconds);
  const sandbox = team.add(blueprint);
  team.cloud.kit.effect("create", sandbox.id);
  await sandbox.change("starting", () => sandbox.run(seconds));
  return sandbox;
}

/** A repeat gets the first answer, even an error, or a sandbox that has since died. */
async function once(c: HttpContext, team: Team, create: () => Promise<object>): Promise<object> {
  const header = c.req.header("idempotency-key");
  if (header === undefined || !team.cloud.switches.idempotencyKeys) return create();
  const key = checked(keySchema, header);
  const body = await c.req.text();
  let record = team.keyedCreates.get(key);
  if (!record) {
    team.keyedCreates.set(key, (record = { body }));
    record.answer = await create().catch((error: Refusal) => error);
  }
  const conflict = (code: string): Refusal => new Refusal(409, "The key is in use", { code });
  if (record.body !== body) throw conflict("idempotency_request_mismatch");
  if (!record.answer) throw conflict("idempotency_in_progress");
  if (record.answer instanceof Error) throw record.answer;
  return record.answer;
}

export function createRoutes(route: TeamRoute): void {
  const create = async (c: HttpContext, team: Team, isV2: boolean): Promise<object> => {
    const body = await bodyOf(c, createSchema);
    const seconds = body.timeout ?? (isV2 ? 300 : 15);
    return started(await start(team, blueprintOf(team, body, isV2), seconds));
  };
  route("POST /sandboxes", "create", async (c, team) => c.json(await create(c, team, false), 201));
  route("POST /v2/sandboxes", "create", async (c, team) =>
    c.json(await once(c, team, () => create(c, team, true)), 201),
  );
}
