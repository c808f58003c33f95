import * as z from "zod";
import { UnsupportedFeatureError } from "../../contract/errors.js";
import {
  apiKeySchema,
  endpointSchema,
  imageSettingSchema,
  lifetimeSchema,
  preserveSchema,
  resourcesSchema,
} from "../../contract/settings.js";
import { type ImageSource, Preserve, type Resources } from "../../contract/values.js";
import { diskSizeSchema, GiB, vcpusFor } from "./sizes.js";

export interface BoxdCredentials {
  /** A member's API key. Org keys that have no user are not supported. */
  apiKey: string;
}

export interface BoxdConfig {
  /** The id or slug of the key's default org. */
  org: string;
  /** Required, so that open egress is a choice: boxd machines always reach the internet. */
  network?: "internet" | undefined;
  /** @deprecated Use `network`. */
  networkPolicy?: "internet" | undefined;
  /** An OCI reference, which boxd boots directly. Default: the cluster's image. */
  image?: string | ImageSource | undefined;
  /** Picks the smallest of 1, 2, 4 or 8 vCPUs, with 4 GiB each. Default: the org's size. */
  resources?: Resources | undefined;
  /** @deprecated Use `resources.vcpus`. */
  size?: number | undefined;
  lifecycle?:
    | {
        /** When boxd deletes a machine that is not renewed. Default 900; under 60 becomes 60. */
        lifetimeSeconds?: number | undefined;
        /** A suspension always keeps memory. */
        suspension?: { preserve?: Preserve | undefined } | undefined;
      }
    | undefined;
  /** @deprecated Use `lifecycle.lifetimeSeconds`. */
  lifetimeSeconds?: number | undefined;
  preview?:
    | {
        /** `public`, the default, routes `ports` for anyone. `protected` makes no routes. */
        access?: "public" | "protected" | undefined;
        /** 1 to 16 distinct ports. Default `[3000]`. */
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

/** A config with its aliases and defaults resolved. */
export interface Settings {
  readonly org: string;
  readonly endpoint: URL;
  readonly image: ImageSource | undefined;
  readonly resources: Resources;
  readonly lifetimeSeconds: number;
  readonly previewAccess: "public" | "protected";
  /** Empty when previews are protected. */
  readonly routedPorts: readonly number[];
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
const ports = z
  .array(z.int().min(1).max(65_535))
  .min(1)
  .max(16)
  .refine((all) => new Set(all).size === all.length, "expected each port once");

// Any network's name is well-formed here, so that `resolveSettings` can call it unsupported.
const network = z.custom<"internet">((name) => typeof name === "string", 'expected "internet"');

export const configSchema: z.ZodType<BoxdConfig, BoxdConfig> = z
  .strictObject({
    org: z.string({ error: "expected the id or slug of the key's default org" }).trim().min(1),
    network: network.optional(),
    networkPolicy: network.optional(),
    image: imageSettingSchema("oci").optional(),
    resources: resourcesSchema.optional(),
    size: z.number().positive().optional(),
    lifecycle: z
      .strictObject({ lifetimeSeconds: lifetimeSchema.optional(), suspension: preserving })
      .optional(),
    lifetimeSeconds: lifetimeSchema.optional(),
    preview: z
      .strictObject({ access: z.enum(["public", "protected"]).optional(), ports: ports.optional() })
      .optional(),
    volumes: z.strictObject({ sizeBytes: diskSizeSchema.optional() }).optional(),
    snapshots: preserving,
    endpoint: endpointSchema
      .refine((url) => new URL(url).pathname === "/", "expected no path, which gRPC cannot use")
      .optional(),
  })
  .refine((config) => (config.network ?? config.networkPolicy) !== undefined, {
    path: ["network"],
    error: 'set it to "internet", which boxd machines can always reach',
  })
  .refine(
    (config) => config.network === undefined || config.networkPolicy === undefined,
    "set network or its deprecated alias networkPolicy, not both",
  )
  .refine(
    (config) => !config.resources || !config.size,
    "set resources or its deprecated alias size, not both",
  )
  .refine(
    (config) => !config.lifecycle?.lifetimeSeconds || !config.lifetimeSeconds,
    "set lifecycle.lifetimeSeconds or its deprecated alias lifetimeSeconds, not both",
  );

/** Throws `UNSUPPORTED` for a well-formed setting that boxd cannot honour. */
export function resolveSettings(config: BoxdConfig): Settings {
  const { lifecycle, preview } = config;
  const image: ImageSource | undefined =
    typeof config.image === "string" ? { kind: "oci", value: config.image } : config.image;
  const resources = config.resources ?? { vcpus: config.size };

  if ((config.network ?? config.networkPolicy) !== "internet") {
    throw new UnsupportedFeatureError(
      'boxd cannot restrict a machine\'s network from its first moment. Set network: "internet", or use another provider.',
    );
  }
  if ([config.snapshots?.preserve, lifecycle?.suspension?.preserve].includes(Preserve.FILESYSTEM)) {
    throw new UnsupportedFeatureError(
      "boxd's snapshots and suspensions always keep memory. Leave preserve out, or use Preserve.FILESYSTEM_AND_MEMORY.",
    );
  }
  if (image?.kind === "prepared")
    throw new UnsupportedFeatureError(
      "boxd has no prepared images. Set image to an OCI reference.",
    );
  vcpusFor(resources);

  const previewAccess = preview?.access ?? "public";
  return {
    org: config.org,
    endpoint: new URL(config.endpoint ?? "https://boxd.sh:9443"),
    image,
    resources,
    lifetimeSeconds: clampLifetime(lifecycle?.lifetimeSeconds ?? config.lifetimeSeconds ?? 900),
    previewAccess,
    routedPorts: previewAccess === "public" ? (preview?.ports ?? [3000]) : [],
    diskBytes: config.volumes?.sizeBytes ?? 10 * GiB,
  };
}
