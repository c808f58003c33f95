import * as z from "zod";
import { apiKeySchema, endpointSchema, imageSettingSchema, lifetimeSchema } from "../../adapter.js";

export const NETWORKS = ["internet", "blocked"] as const;

export const credentialsSchema = z.strictObject({ apiKey: apiKeySchema });

export const configSchema = z.strictObject({
  /** A template's name or id. Default `base`. */
  image: imageSettingSchema("prepared").prefault("base"),
  /** Default `internet`, which leaves out private and link-local addresses. */
  network: z.enum(NETWORKS).default("internet"),
  lifecycle: z
    .strictObject({
      /** How long a sandbox runs after each create or resume. Default: a lease. */
      lifetimeSeconds: lifetimeSchema.optional(),
    })
    .prefault({}),
  /** A sandbox is deleted when its time is up, not paused, and cannot be suspended or captured. */
  ephemeral: z.boolean().default(false),
  /** The UUID of the key's team. By default E2B is asked for it. */
  team: z.string().trim().toLowerCase().pipe(z.guid()).optional(),
  /** The API's base URL, for a proxy, a simulator or your own cluster. */
  endpoint: endpointSchema.optional(),
  /** The host that routes to every sandbox by headers. Default: E2B's, or else `endpoint`. */
  sandboxEndpoint: endpointSchema.optional(),
});

export type Config = z.output<typeof configSchema>;

/** What `e2b()` takes: the key and the settings in one object. */
export type E2bOptions = z.input<typeof credentialsSchema> & z.input<typeof configSchema>;
