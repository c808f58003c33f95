import * as z from "zod";
import { DEFAULT_LEASE, imageSettingSchema, keepSchema, lifetimeSchema } from "../../adapter.js";

/** No "internet": an engine's bridge cannot be kept from private addresses. */
export const NETWORKS = ["blocked", "unrestricted"] as const;

/** One step of an image's download. */
export interface PullProgress {
  readonly image: string;
  /** In the engine's words, such as `Downloading`. */
  readonly status: string;
  /** Of all the layers that have begun. */
  readonly downloadedBytes: number;
  readonly totalBytes: number;
}

export const credentialsSchema = z.strictObject({}).optional();

export const configSchema = z
  .strictObject({
    /** An OCI reference, pulled if the engine lacks it. Default `python:3.12-slim`. */
    image: imageSettingSchema("oci").prefault("python:3.12-slim"),
    /** A path, or a `unix://` address. By default it is found as the Docker CLI finds it. */
    socket: z.string().trim().min(1).optional(),
    /** Default `blocked`. `unrestricted` reaches the internet, your network and this computer. */
    network: z
      .enum(NETWORKS, {
        error:
          'expected "blocked" or "unrestricted": an engine cannot keep a container to the public internet',
      })
      .default("blocked"),
    /** Told of each step of a pull. What it throws is ignored. */
    onPull: z
      .custom<(progress: PullProgress) => unknown>(
        (value) => typeof value === "function",
        "expected a function",
      )
      .optional(),
    lifecycle: z
      .strictObject({
        /** When a sandbox ends, whatever its state. Without it, sandboxes have a lease. */
        lifetimeSeconds: lifetimeSchema.optional(),
        /** How long a sandbox with a lease is kept without use. Default 30 days. */
        keepSeconds: keepSchema.default(DEFAULT_LEASE.keepSeconds),
      })
      .prefault({}),
  })
  .prefault({});

export type Config = z.output<typeof configSchema>;

/** What `docker()` takes. */
export type DockerOptions = NonNullable<z.input<typeof configSchema>>;
