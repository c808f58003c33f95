import * as z from "zod";
import {
  apiKeySchema,
  DEFAULT_LEASE,
  endpointSchema,
  imageSettingSchema,
  type ImageSource,
  keepSchema,
  type Lease,
  lifetimeSchema,
  Preserve,
  preserveSchema,
  refused,
  type Resources,
  resourcesSchema,
} from "../../adapter.js";
import { diskSizeSchema, GiB, vcpusFor } from "./sizes.js";

/** The credentials that `boxdAdapter` takes. */
export interface BoxdCredentials {
  /** A member's API key. Org keys that have no user are not supported. */
  apiKey: string;
}

/** The settings that `boxdAdapter` takes. */
export interface BoxdConfig {
  /** The id or slug of the key's default org. */
  org: string;
  /** Required, so that open egress is a choice. */
  network: "internet" | "blocked";
  /** An OCI reference, which boxd boots directly. Default: the cluster's image. */
  image?: string | ImageSource | undefined;
  /** Picks the smallest of 1, 2, 4 or 8 vCPUs, with 4 GiB each. Default: the org's size. */
  resources?: Resources | undefined;
  lifecycle?:
    | {
        /** When boxd deletes a machine that is not renewed; at least 60. Default: a lease. */
        lifetimeSeconds?: number | undefined;
        /** How long a leased machine is kept without use. Default 30 days. */
        keepSeconds?: number | undefined;
        /** A suspension always keeps memory. */
        suspension?: { preserve?: Preserve | undefined } | undefined;
      }
    | undefined;
  preview?:
    | {
        /** With `public`, the default, `preview()` opens a port to anyone. `protected` refuses it. */
        access?: "public" | "protected" | undefined;
        /** The only ports that `preview()` may open. Default: any. */
        ports?: readonly number[] | undefined;
      }
    | undefined;
  /** The size of each new disk: 1 GiB to 1 TiB, and 10 GiB by default. */
  volumes?: { sizeBytes?: number | undefined } | undefined;
  /** A snapshot always keeps memory. */
  snapshots?: { preserve?: Preserve | undefined } | undefined;
  /** A proxy or simulator to use in place of boxd: HTTPS, or HTTP on loopback, with no path. */
  endpoint?: string | undefined;
}

/** A config with its defaults resolved. */
export interface Settings {
  readonly org: string;
  readonly network: string;
  readonly endpoint: URL;
  readonly image: ImageSource | undefined;
  readonly resources: Resources;
  readonly lifetimeSeconds: number;
  /** Undefined when the connection names a lifetime. */
  readonly lease: Lease | undefined;
  readonly previewAccess: "public" | "protected";
  readonly previewPorts: readonly number[] | undefined;
  readonly diskBytes: number;
}

const SHORTEST_LIFETIME = 60;

export function clampLifetime(seconds: number): number {
  return Math.max(SHORTEST_LIFETIME, Math.ceil(seconds));
}

export const credentialsSchema: z.ZodType<BoxdCredentials, BoxdCredentials> = z.strictObject({
  apiKey: apiKeySchema,
});

const preserving = z.strictObject({ preserve: preserveSchema.optional() }).optional();
const ports = z.array(z.int().min(1).max(65_535)).min(1);

export const configSchema: z.ZodType<BoxdConfig, BoxdConfig> = z.strictObject({
  org: z.string({ error: "expected the id or slug of the key's default org" }).trim().min(1),
  network: z.enum(["internet", "blocked"], { error: 'set it to "internet" or "blocked"' }),
  image: imageSettingSchema("oci").optional(),
  resources: resourcesSchema.optional(),
  lifecycle: z
    .strictObject({
      lifetimeSeconds: lifetimeSchema.optional(),
      keepSeconds: keepSchema.optional(),
      suspension: preserving,
    })
    .optional(),
  preview: z
    .strictObject({ access: z.enum(["public", "protected"]).optional(), ports: ports.optional() })
    .optional(),
  volumes: z.strictObject({ sizeBytes: diskSizeSchema.optional() }).optional(),
  snapshots: preserving,
  endpoint: endpointSchema
    .refine((url) => new URL(url).pathname === "/", "expected no path, which gRPC cannot use")
    .optional(),
});

/** Throws `UNSUPPORTED` for a well-formed setting that boxd cannot honour. */
export function resolveSettings(config: BoxdConfig): Settings {
  const { lifecycle, preview, resources = {} } = config;
  const image: ImageSource | undefined =
    typeof config.image === "string" ? { kind: "oci", value: config.image } : config.image;

  if ([config.snapshots?.preserve, lifecycle?.suspension?.preserve].includes(Preserve.FILESYSTEM)) {
    throw refused(
      "UNSUPPORTED",
      "boxd's snapshots and suspensions always keep memory. Leave preserve out, or use Preserve.FILESYSTEM_AND_MEMORY.",
    );
  }
  if (image?.kind === "prepared")
    throw refused("UNSUPPORTED", "boxd has no prepared images. Set image to an OCI reference.");
  vcpusFor(resources);

  const { lifetimeSeconds, keepSeconds = DEFAULT_LEASE.keepSeconds } = lifecycle ?? {};
  return {
    org: config.org,
    network: config.network,
    endpoint: new URL(config.endpoint ?? "https://boxd.sh:9443"),
    image,
    resources,
    lifetimeSeconds: clampLifetime(lifetimeSeconds ?? DEFAULT_LEASE.idleSeconds),
    lease: lifetimeSeconds === undefined ? { ...DEFAULT_LEASE, keepSeconds } : undefined,
    previewAccess: preview?.access ?? "public",
    previewPorts: preview?.ports,
    diskBytes: config.volumes?.sizeBytes ?? 10 * GiB,
  };
}
