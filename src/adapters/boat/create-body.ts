// From a create or restore to Boat's body for it, refusing whatever Boat would not honour.
import * as z from "zod";
import {
  type CreateRequest,
  type Labels,
  parse,
  prefixEnv,
  refused,
  RESERVED_PREFIX,
  type Resources,
  type Variables,
} from "../../adapter.js";
import type { CreateBody } from "./api.js";
import { checkLifetime, LIFETIME_LABEL, lifetimeLabel } from "./lifetime.js";
import { type Config, SIZES, STOCK_IMAGE } from "./settings.js";
import { SNAPSHOT_PREFIX } from "./snapshots.js";

const MOST_LABELS = 20;
export const LABEL_KEY = /^[A-Za-z0-9][\w./-]{0,62}$/;
const labelsSchema = z.record(
  z
    .string()
    .regex(LABEL_KEY, "a key is ASCII letters, digits and . _ / -, led by a letter or digit"),
  z.string().refine((value) => Buffer.byteLength(value) <= 256, "a value is at most 256 bytes"),
);

/** Checks the variables as Boat gets them, with the prefix that keeps them from its own shell. */
const envSchema = z
  .record(z.string().max(128, "a name is at most 114 characters"), z.string())
  .refine((all) => Object.keys(all).length <= 100, "expected at most 100 variables")
  .refine(
    (all) => Buffer.byteLength(Object.entries(all).flat().join("")) <= 64 * 1024,
    "expected at most 64 KiB in all; put the rest in a file",
  );

/** Without an `env` of its own, a restored sandbox would get its source's, secrets and all. */
const NOTHING_INHERITED: Variables = { BEACHSIDE_RESTORED: "1" };

export function sizeFor(wanted: Resources | undefined): string | undefined {
  if (wanted?.vcpus === undefined && wanted?.memoryMiB === undefined) return undefined;
  const { vcpus = 0, memoryMiB = 0 } = wanted;
  const size = SIZES.find((one) => one.vcpus >= vcpus && one.memoryMiB >= memoryMiB);
  if (size) return size.type;
  throw refused("UNSUPPORTED", "Boat's largest size is 16 vCPUs and 32768 MiB. Ask for less.");
}

function labelsFor(request: CreateRequest): Labels {
  const all = { ...request.labels, [LIFETIME_LABEL]: lifetimeLabel(request) };
  const keys = Object.keys(all);
  if (keys.length <= MOST_LABELS) return parse(labelsSchema, all, "labels for Boat");
  const room = MOST_LABELS - keys.filter((key) => key.startsWith(RESERVED_PREFIX)).length;
  throw refused("INVALID_ARGUMENT", `A Boat sandbox has room for ${room} labels. Use fewer.`);
}

function envFor({ env, snapshot, image }: CreateRequest): Variables | undefined {
  if (Object.keys(env).length > 0) return parse(envSchema, prefixEnv(env), "env for Boat");
  return snapshot || image?.value.startsWith(SNAPSHOT_PREFIX) ? NOTHING_INHERITED : undefined;
}

/** Boat compares the bodies sent under one key, so the order of their members must not vary. */
function sorted(all: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(Object.entries(all).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function createBody(request: CreateRequest, config: Config): CreateBody {
  const { image, snapshot, region, resources, requireSnapshot } = request;
  if (region !== undefined)
    throw refused("UNSUPPORTED", "Boat runs in the EU and offers no choice of region. Omit it.");
  const env = envFor(request);
  return {
    // A restore keeps the size it was saved with, unless it asks for another itself.
    type: sizeFor(resources ?? (snapshot ? undefined : config.resources)),
    from: snapshot?.id ?? (image?.value === STOCK_IMAGE ? undefined : image?.value),
    ttlSeconds: checkLifetime(request.lease?.idleSeconds ?? request.lifetimeSeconds),
    labels: sorted(labelsFor(request)),
    env: env && sorted(env),
    // With neither of these, Boat attaches the account's default environment and its secrets.
    noEnv: config.environment === undefined ? true : undefined,
    environment: config.environment,
    visibility: "private",
    monitoring: config.commandHistory ? undefined : false,
    snapshots: requireSnapshot && true,
  };
}
