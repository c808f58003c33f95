// Schemas for the settings that every adapter spells the same way.
import * as z from "zod";
import { referenceSchemas } from "./references.js";
import type { Lease } from "./session.js";
import { type ImageSource, Preserve, type Resources, type StoragePolicy } from "./values.js";

/** Keys are often pasted or read from a file, so surrounding white space is dropped. */
export const apiKeySchema: z.ZodType<string, string> = z
  .string({ error: "expected the API key as a string; is its environment variable set?" })
  .trim()
  .min(1, "the API key is empty; is its environment variable set?")
  .regex(
    /^[\x21-\x7e]*$/,
    "the API key holds a space or a character that no key has; copy it again",
  );

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/;

/** Whether a key may be sent there: over TLS, or without leaving this machine. */
export function isSecureUrl(url: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && LOOPBACK.test(url.hostname));
}

/** Comes out without a trailing slash. */
export const endpointSchema: z.ZodType<string, string> = z
  .string()
  .trim()
  .refine((text) => URL.canParse(text) && isSecureUrl(new URL(text)), {
    error: "expected an https:// URL, or an http:// one on loopback",
    abort: true,
  })
  .transform((text) => new URL(text))
  .refine(
    (url) => url.username + url.password + url.search + url.hash === "",
    "expected a URL with no user, query or fragment",
  )
  .transform((url) => url.href.replace(/\/+$/, ""));

/** A setting that names what a suspension or snapshot keeps. */
export const preserveSchema: z.ZodType<Preserve, Preserve> = z.enum(Preserve);

/** The setting that says whether `destroy()` needs durable volumes. */
export const storagePolicySchema: z.ZodType<StoragePolicy, StoragePolicy> = z.enum([
  "require-durable",
  "allow-unconfirmed",
]);

const TEN_YEARS = 10 * 365 * 86_400;

/** A lifetime of up to ten years, rounded up to whole seconds. */
export const lifetimeSchema: z.ZodType<number, number> = z
  .number()
  .positive()
  .max(TEN_YEARS)
  .transform(Math.ceil);

/** What a sandbox gets when no lifetime is named: 15 minutes, and 30 days. */
export const DEFAULT_LEASE: Lease = { idleSeconds: 900, keepSeconds: 30 * 86_400 };

/** A sandbox is suspended before it is deleted, so it is kept at least as long as its lease. */
export const keepSchema: z.ZodType<number, number> = lifetimeSchema.pipe(
  z.number().min(DEFAULT_LEASE.idleSeconds, "is at least 900; for less, name lifetimeSeconds"),
);

/** The `resources` setting. */
export const resourcesSchema: z.ZodType<Resources, Resources> = z.strictObject({
  vcpus: z.number().positive().optional(),
  memoryMiB: z.number().positive().optional(),
});

const imageName = z.string().trim().min(1).max(1024);

export const imageSourceSchema = z.discriminatedUnion(
  "kind",
  [
    z.strictObject({
      kind: z.literal("prepared"),
      value: imageName,
      reference: referenceSchemas.image.optional(),
    }),
    z.strictObject({ kind: z.literal("oci"), value: imageName }),
  ],
  {
    error:
      "expected Image.prepared(name) or Image.oci(reference); a Dockerfile goes to images.build() first",
  },
) as z.ZodType<ImageSource, ImageSource>;

/** An adapter's `image` setting. A bare string means the `kind` that is native to the provider. */
export function imageSettingSchema(
  kind: ImageSource["kind"],
): z.ZodType<ImageSource, ImageSource | string> {
  return z.union([imageName.transform((value) => ({ kind, value })), imageSourceSchema], {
    error: "expected an image name, Image.prepared(name) or Image.oci(reference)",
  });
}
