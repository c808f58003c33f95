import { posix } from "node:path";
import * as z from "zod";
import type { VolumeReference } from "../../contract/references.js";
import type { MountAccess } from "../../contract/values.js";
import * as schema from "../schemas.js";

/** A volume at a path. Make one with `volume.at()`. */
export interface MountSpec {
  readonly volume: VolumeReference;
  readonly path: string;
  readonly access: MountAccess;
  readonly subpath?: string | undefined;
}

const isPlain = (path: string): boolean =>
  path.split("/").every((part) => part !== "." && part !== "..");
const tidy = (path: string): string => posix.normalize(path).replace(/(?<=.)\/$/, "");

export const mountPlace = z.strictObject({
  path: schema.path
    .refine(
      (path) => /^\/+[^/]/.test(path) && isPlain(path),
      'expected an absolute path below "/", with no "." or ".." in it',
    )
    .transform(tidy),
  access: z.enum(["read-write", "read-only"]).default("read-write"),
  subpath: schema.path
    .refine(
      (path) => !path.startsWith("/") && isPlain(path),
      'expected a relative path with no "." or ".." in it',
    )
    .transform(tidy)
    .optional(),
});
