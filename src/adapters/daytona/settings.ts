import * as z from "zod";
import {
  apiKeySchema,
  DEFAULT_LEASE,
  endpointSchema,
  imageSettingSchema,
  keepSchema,
  type Lease,
  lifetimeSchema,
  Preserve,
  preserveSchema,
  resourcesSchema,
} from "../../adapter.js";

export const NETWORKS = ["daytona-default", "internet", "blocked"] as const;

const LONGEST_IDLE_SECONDS = 86_400;

export const credentialsSchema = z.strictObject({ apiKey: apiKeySchema });

const notBoth = (one: string, other: string): string => `set ${one} or ${other}, not both`;

export const configSchema = z
  .strictObject({
    /** The region's id or name, such as `us`. */
    target: z.string({ error: 'expected a Daytona region, such as "us"' }).trim().min(1),
    /** What `create()` boots unless told otherwise. A bare string names a Daytona snapshot. */
    image: imageSettingSchema("prepared").optional(),
    /** Another name for `image`. */
    environment: imageSettingSchema("prepared").optional(),
    /** Default `daytona-default`. It is part of the scope, so it is the same for every sandbox. */
    network: z.enum(NETWORKS).default("daytona-default"),
    /** Each sandbox is deleted when it stops, as some regions require. Default false. */
    ephemeral: z.boolean().default(false),
    lifecycle: z
      .strictObject({
        /** When Daytona deletes the sandbox, whatever its state. Without it, a sandbox has a lease. */
        lifetimeSeconds: lifetimeSchema.optional(),
        /** Stops a sandbox that no request has reached for this long. Default 900 under a lease, else off. */
        idleSeconds: z.number().positive().max(LONGEST_IDLE_SECONDS).optional(),
        /** How long a sandbox with a lease is kept without use. Default 30 days. */
        keepSeconds: keepSchema.optional(),
        /** By default a container keeps its files, and a Linux VM its memory too. */
        suspension: z.strictObject({ preserve: preserveSchema.optional() }).prefault({}),
      })
      .prefault({}),
    /** Only `protected` is supported. */
    preview: z.strictObject({ access: z.enum(["protected", "public"]).optional() }).prefault({}),
    snapshots: z
      .strictObject({
        /** Starts a source again that was stopped for its capture. Default true. */
        restartAfterCapture: z.boolean().default(true),
        /** Only a running Linux VM can keep its memory. Default `filesystem`. */
        preserve: preserveSchema.default(Preserve.FILESYSTEM),
      })
      .prefault({}),
    /** The least a sandbox needs. An OCI build gets it, and a snapshot must already have it. */
    resources: resourcesSchema.optional(),
    /** The API's base URL, for a proxy or a simulator. */
    endpoint: endpointSchema.default("https://app.daytona.io/api"),
    /** Further origins that may be sent the key, such as the toolbox proxy of a custom region. */
    trustedOrigins: z.array(endpointSchema.transform((url) => new URL(url).origin)).default([]),
  })
  .refine(({ image, environment }) => !(image && environment), notBoth("image", "environment"))
  .refine(
    ({ lifecycle }) => !(lifecycle.lifetimeSeconds && lifecycle.keepSeconds),
    notBoth("lifecycle.lifetimeSeconds", "lifecycle.keepSeconds"),
  )
  .refine(
    ({ lifecycle, ephemeral }) => !(ephemeral && lifecycle.keepSeconds),
    notBoth("ephemeral", "lifecycle.keepSeconds"),
  )
  .transform(({ environment, ...config }) => ({ ...config, image: config.image ?? environment }));

export type Config = z.output<typeof configSchema>;

/** What `daytona()` takes: the key and the settings in one object. */
export type DaytonaOptions = z.input<typeof credentialsSchema> & z.input<typeof configSchema>;

/** The connection's lifetime, or its lease if it names none. */
export function lifeOf({ lifecycle, ephemeral }: Config): {
  lifetimeSeconds: number;
  lease?: Lease;
} {
  const { lifetimeSeconds, idleSeconds = DEFAULT_LEASE.idleSeconds } = lifecycle;
  if (lifetimeSeconds) return { lifetimeSeconds };
  const keepSeconds = ephemeral
    ? idleSeconds
    : (lifecycle.keepSeconds ?? DEFAULT_LEASE.keepSeconds);
  return { lifetimeSeconds: DEFAULT_LEASE.idleSeconds, lease: { idleSeconds, keepSeconds } };
}

/** Daytona counts time in whole minutes. */
export function minutesOf(seconds: number): number {
  return Math.ceil(seconds / 60);
}
