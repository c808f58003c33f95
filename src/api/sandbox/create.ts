// Checks the input of a create or restore and starts it.
import * as z from "zod";
import { fingerprintOf, randomSubmission, submissionFor } from "../../actors/identity.js";
import type { Created } from "../../actors/operations/create.js";
import { type CreateOrder, submitCreate } from "../../actors/operations/submit-create.js";
import type { Sending } from "../../actors/plan.js";
import type { Runtime } from "../../actors/runtime.js";
import type { StoredActor } from "../../actors/stored.js";
import { allowListSchema } from "../../contract/allow-list.js";
import { Label } from "../../contract/labels.js";
import { parse } from "../../contract/parse.js";
import type { Lease, Mount } from "../../contract/session.js";
import {
  DEFAULT_LEASE,
  imageSourceSchema,
  keepSchema,
  lifetimeSchema,
  resourcesSchema,
} from "../../contract/settings.js";
import type { StoredKind } from "../../contract/states.js";
import type { ImageSource, Labels, Preserve, Resources, Variables } from "../../contract/values.js";
import { scrapCreation } from "../../fleets/scrap.js";
import type { Begun } from "../operation/begun.js";
import { keyedOptions, type KeyedOptions, optionsOf } from "../options.js";
import { storedOf } from "../references.js";
import * as schema from "../schemas.js";
import { snapshotRequest } from "../snapshot/capture.js";
import { mountPlace, type MountSpec } from "../volume/mount.js";

/** The options of a create or a restore. */
export interface CreateOptions extends KeyedOptions {
  /** With `destroy`, a sandbox that appears after the abort is removed. A keyed one is left. */
  onAbort?: "destroy" | undefined;
}

interface SandboxSettings {
  /**
   * The connection's own policy, or the only places that this sandbox may reach: hosts such as
   * `*.github.com`, ranges such as `10.1.0.0/16`, and `internet`. There is never a fallback.
   */
  network?: string | { readonly allow: readonly string[] } | undefined;
  labels?: Labels | undefined;
  /** Variables for every command. */
  env?: Variables | undefined;
  mounts?: readonly MountSpec[] | undefined;
  resources?: Resources | undefined;
  lifecycle?:
    | {
        /** It expires after this long, used or not. By default 15 idle minutes suspend it. */
        lifetimeSeconds?: number | undefined;
        /** Without a lifetime, it is deleted after this long without use. Default 30 days. */
        keepSeconds?: number | undefined;
        /** Renew while this client lives. It never keeps the process alive. */
        keepAlive?: boolean | undefined;
      }
    | undefined;
}

/** What sandbox to make. The connection's defaults fill in the rest. */
export interface CreateInput extends SandboxSettings {
  /** Defaults to the connection's `image`. */
  environment?: ImageSource | undefined;
  region?: string | undefined;
  /** Refuse, before allocating, a sandbox that could not do this. */
  requirements?: { snapshot?: { preserve?: Preserve | undefined } | undefined } | undefined;
}

/** The settings of the sandbox that `snapshot.restore()` makes. */
export interface RestoreInput extends SandboxSettings {
  /** Has no effect: a restored sandbox's lifetime never depends on its source's. */
  requireIndependentLifecycle?: boolean | undefined;
}

const shared = z.strictObject({
  network: z
    .union([z.string(), z.strictObject({ allow: z.array(z.unknown()) })], {
      error: "expected the connection's policy, or { allow: [hosts and ranges] }",
    })
    .optional(),
  labels: schema.labels.default({}),
  env: schema.env.default({}),
  mounts: z
    .array(mountPlace.extend({ volume: z.unknown() }))
    .max(64)
    .refine(
      (mounts) => new Set(mounts.map(({ path }) => path)).size === mounts.length,
      "two mounts have the same path",
    )
    .default([]),
  resources: resourcesSchema.optional(),
  lifecycle: z
    .strictObject({
      lifetimeSeconds: lifetimeSchema.optional(),
      keepSeconds: keepSchema.optional(),
      keepAlive: z.boolean().optional(),
    })
    .refine(
      ({ lifetimeSeconds, keepSeconds }) => !(lifetimeSeconds && keepSeconds),
      "keepSeconds is for a sandbox with no lifetime; leave one of the two out",
    )
    .default({}),
});
const allowInput = z.object({ allow: allowListSchema });
const createInput = shared.extend({
  environment: imageSourceSchema.optional(),
  region: z.string().trim().min(1).optional(),
  requirements: z
    .strictObject({ snapshot: snapshotRequest.omit({ labels: true }).optional() })
    .optional(),
});
const restoreInput = shared.extend({ requireIndependentLifecycle: z.boolean().optional() });
const createOptions = keyedOptions.extend({ onAbort: z.literal("destroy").optional() });

/** Keys for different purposes never name the same sandbox. */
export interface Key {
  readonly purpose: string;
  readonly text: string;
}

const SHARED = "getOrCreate:";

export const sharedKey = (key: string): Key => ({ purpose: "create", text: SHARED + key });

/** Stored sandboxes have the purpose `create`, so only a key that could clash gets another. */
const idempotencyKey = (text: string): Key => ({
  purpose: text.startsWith(SHARED) ? "keyed create" : "create",
  text,
});

function leaseFor(
  runtime: Runtime,
  { lifetimeSeconds, keepSeconds }: z.output<typeof shared>["lifecycle"],
): Lease | undefined {
  const { lease } = runtime.session.defaults;
  if (keepSeconds === undefined) return lifetimeSeconds === undefined ? lease : undefined;
  runtime.require(runtime.declares.lease, "keepSeconds");
  return { ...(lease ?? DEFAULT_LEASE), keepSeconds };
}

export interface CreateCall<Input = unknown> {
  readonly input: Input;
  /** Set for a restore. */
  readonly snapshot?: StoredActor<"snapshot"> | undefined;
  /** Checks a restore whose snapshot is yet to be taken. */
  readonly restores?: boolean | undefined;
  readonly key?: Key | undefined;
  readonly as?: Sending | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Checks the input and resolves its defaults. Reads what it names, and changes nothing. */
export async function orderCreate(
  runtime: Runtime,
  { input, snapshot, restores = snapshot !== undefined, key, as, signal }: CreateCall,
): Promise<CreateOrder> {
  const { defaults } = runtime.session;
  const given: z.output<typeof createInput> = restores
    ? parse(restoreInput, input ?? {}, "restore input")
    : parse(createInput, input ?? {}, "create input");
  const image = restores ? undefined : (given.environment ?? defaults.image);
  const built = image?.kind === "prepared" && image.reference;
  const used: StoredActor<StoredKind>[] = built ? [storedOf(runtime, "image", built)] : [];
  const mounts = given.mounts.map(({ volume, ...place }): Mount => {
    const actor = storedOf(runtime, "volume", volume);
    used.push(actor);
    return { volumeId: actor.id, ...place };
  });
  const required = given.requirements?.snapshot;
  const { labels: keepsLabels, expiry, snapshots } = runtime.declares;
  if (Object.keys(given.labels).length > 0) runtime.require(keepsLabels, "labels");
  if (key !== undefined) runtime.require(keepsLabels, "keyed creates");
  if (given.lifecycle.keepAlive) runtime.require(expiry, "keepAlive");
  const lease = leaseFor(runtime, given.lifecycle);

  await runtime.limits.spreadOut();
  await Promise.all(used.map((actor) => actor.ensure("use", signal)));

  const { network } = given;
  const wanted = {
    network: typeof network === "string" ? network : defaults.network,
    allow: typeof network === "object" ? parse(allowInput, network, "network").allow : undefined,
    region: given.region,
    labels: given.labels,
    env: given.env,
    mounts,
    resources: given.resources,
    lifetimeSeconds: given.lifecycle.lifetimeSeconds ?? defaults.lifetimeSeconds,
    requireSnapshot:
      required && (required.preserve ?? runtime.require(snapshots?.preserve[0], "snapshots")),
  };
  const origin = snapshot ? ["snapshot", snapshot.id] : [image?.kind, image?.value];
  const secret = keepsLabels ? (key?.text ?? as?.identity) : undefined;
  const { keepSeconds } = given.lifecycle;
  const fingerprint = secret && fingerprintOf(secret, { ...wanted, origin, keepSeconds });
  const submission =
    key === undefined
      ? (as?.submission ?? randomSubmission())
      : submissionFor(runtime.origin.scope, key.purpose, key.text);
  const own = {
    [Label.managed]: "1",
    [Label.submission]: submission,
    [Label.input]: fingerprint ?? "-",
    [Label.image]: "-",
  };
  return {
    fingerprint,
    keepAlive: given.lifecycle.keepAlive,
    signal,
    request: {
      ...wanted,
      lease,
      submission,
      keyed: key !== undefined,
      image,
      snapshot: await snapshot?.ensure("use", signal, true),
      labels: keepsLabels ? { ...given.labels, ...own } : {},
    },
    ...as,
  };
}

export async function beginCreate(
  runtime: Runtime,
  call: Omit<CreateCall, "key" | "signal">,
  options: unknown,
): Promise<Begun<Created>> {
  const { signal, pollMs, onAbort, ...given } = optionsOf(runtime, createOptions, options);
  const key = given.idempotencyKey === undefined ? undefined : idempotencyKey(given.idempotencyKey);
  const operation = await submitCreate(
    runtime,
    await orderCreate(runtime, { key, signal, ...call }),
  );
  // A keyed sandbox may already have been handed to someone else.
  const discards = onAbort === "destroy" && key === undefined;
  const cleanUp = discards ? () => scrapCreation(operation) : undefined;
  return { operation, signal, pollMs, onAbort: cleanUp };
}
