import * as z from "zod";
import {
  apiKeySchema,
  endpointSchema,
  imageSettingSchema,
  lifetimeSchema,
  Preserve,
  preserveSchema,
  resourcesSchema,
} from "../../adapter.js";

export const NETWORKS = ["daytona-default", "internet", "blocked"] as const;

const DEFAULT_LIFETIME_SECONDS = 900;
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
    network: z.enum(NETWORKS).optional(),
    /** @deprecated Use `network`. */
    networkPolicy: z.enum(NETWORKS).optional(),
    lifecycle: z
      .strictObject({
        /** When Daytona deletes the sandbox, whatever its state. In whole minutes; default 900. */
        lifetimeSeconds: lifetimeSchema.optional(),
        /** Stops a sandbox that no request has reached for this long. In whole minutes; default off. */
        idleSeconds: z.number().positive().max(LONGEST_IDLE_SECONDS).optional(),
        /** By default a container keeps its files, and a Linux VM its memory too. */
        suspension: z.strictObject({ preserve: preserveSchema.optional() }).prefault({}),
      })
      .prefault({}),
    /** @deprecated Use `lifecycle.lifetimeSeconds`. */
    ttlMinutes: z
      .number()
      .transform((minutes) => minutes * 60)
      .pipe(lifetimeSchema)
      .optional(),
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
    ({ network, networkPolicy }) => !(network && networkPolicy),
    notBoth("network", "its deprecated alias networkPolicy"),
  )
  .refine(
    ({ lifecycle, ttlMinutes }) => !(lifecycle.lifetimeSeconds && ttlMinutes),
    notBoth("lifecycle.lifetimeSeconds", "its deprecated alias ttlMinutes"),
  )
  .transform(({ environment, networkPolicy, ttlMinutes, ...config }) => ({
    ...config,
    image: config.image ?? environment,
    network: config.network ?? networkPolicy ?? "daytona-default",
    lifecycle: {
      ...config.lifecycle,
      lifetimeSeconds: config.lifecycle.lifetimeSeconds ?? ttlMinutes ?? DEFAULT_LIFETIME_SECONDS,
    },
  }));

export type Config = z.output<typeof configSchema>;

/** What `daytona()` takes: the key and the settings in one object. */
export type DaytonaOptions = z.input<typeof credentialsSchema> & z.input<typeof configSchema>;

/** Daytona counts time in whole minutes. */
export function minutesOf(seconds: number): number {
  return Math.ceil(seconds / 60);
}
