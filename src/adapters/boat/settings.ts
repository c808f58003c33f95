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

/** Boat's stock machine, which has no name on the wire. */
export const STOCK_IMAGE = "ubuntu-24.04";

export const LIFETIME = {
  min: 60,
  max: 30 * 86_400,
  rule: "Boat takes a lifetime of 60 seconds to 30 days",
} as const;

/** Smallest first. */
export const SIZES = [
  { type: "small", vcpus: 2, memoryMiB: 4096 },
  { type: "default", vcpus: 4, memoryMiB: 8192 },
  { type: "large", vcpus: 8, memoryMiB: 16_384 },
  { type: "xlarge", vcpus: 16, memoryMiB: 32_768 },
] as const;

export const credentialsSchema = z.strictObject({ apiKey: apiKeySchema });

const keeps = z.strictObject({ preserve: preserveSchema.default(Preserve.FILESYSTEM) });

export const configSchema = z.strictObject({
  /** Must be `internet`, because Boat cannot restrict a sandbox's traffic. */
  network: z.string({ error: 'set it to "internet", because Boat cannot restrict traffic' }),
  /** `ubuntu-24.04` (the default), the name of a saved snapshot, or a `bsh_` share code. */
  image: imageSettingSchema("prepared").prefault(STOCK_IMAGE),
  /** The least a sandbox needs. The smallest size that has it is chosen. */
  resources: resourcesSchema.optional(),
  /** A Boat environment, whose variables, secret files and logins every sandbox then gets. */
  environment: z.string().trim().min(1).optional(),
  lifecycle: z
    .strictObject({
      /** 60 seconds to 30 days, after which Boat archives the sandbox. Default: a lease. */
      lifetimeSeconds: lifetimeSchema
        .pipe(z.number().min(LIFETIME.min, LIFETIME.rule).max(LIFETIME.max, LIFETIME.rule))
        .optional(),
      suspension: keeps.prefault({}),
    })
    .prefault({}),
  snapshots: keeps.prefault({}),
  preview: z
    .strictObject({ access: z.enum(["protected", "public"]).default("protected") })
    .prefault({}),
  /** Lets Boat keep each command's text and output for 90 days. Default false. */
  commandHistory: z.boolean().default(false),
  /** The API's base URL, for a proxy or a simulator. */
  endpoint: endpointSchema.default("https://boat.dev/api/v1"),
});

export type Config = z.output<typeof configSchema>;

/** What `boat()` takes: the key and the settings in one object. */
export type BoatOptions = z.input<typeof credentialsSchema> & z.input<typeof configSchema>;
