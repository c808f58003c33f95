import * as z from "zod";
import {
  DEFAULT_LEASE,
  keepSchema,
  lifetimeSchema,
  preserveSchema,
} from "../../contract/settings.js";
import { Preserve } from "../../contract/values.js";

export const NETWORKS = ["blocked", "internet", "unrestricted"] as const;

export const credentialsSchema = z.strictObject({}).optional();

export const configSchema = z
  .strictObject({
    /** Where sandboxes, snapshots and volumes are kept. Default `~/.local/state/beachside`. */
    root: z
      .string()
      .min(1)
      .regex(/^[^\0\r\n]*$/, "expected a path with no line break or NUL in it")
      .optional(),
    /** Default `bubblewrap`. `none` runs trusted commands, as you, in a plain directory. */
    isolation: z.enum(["bubblewrap", "none"]).default("bubblewrap"),
    /**
     * `internet` is public addresses only, and `unrestricted` adds private ones. Default `blocked`,
     * or `internet` without isolation, which can block nothing.
     */
    network: z.enum(NETWORKS).optional(),
    lifecycle: z
      .strictObject({
        /** When a sandbox is deleted, whatever its state. Without it, sandboxes have a lease. */
        lifetimeSeconds: lifetimeSchema.optional(),
        /** How long a sandbox with a lease is kept without use. Default 30 days. */
        keepSeconds: keepSchema.default(DEFAULT_LEASE.keepSeconds),
        /** By default `suspend()` freezes the processes. With `filesystem` it ends them. */
        suspension: z
          .strictObject({ preserve: preserveSchema.default(Preserve.FILESYSTEM_AND_MEMORY) })
          .prefault({}),
      })
      .prefault({}),
  })
  .transform((config) => ({
    ...config,
    network: config.network ?? (config.isolation === "none" ? "internet" : "blocked"),
  }))
  .prefault({});

export type Config = z.output<typeof configSchema>;

/** What `local()` takes. */
export type LocalOptions = NonNullable<z.input<typeof configSchema>>;
