// What is kept on disk. A change that an older release would misread needs a new format number.
import { randomBytes } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";
import * as z from "zod";
import { allowListSchema } from "../../contract/allow-list.js";
import { describeIssues } from "../../contract/parse.js";
import { readIfPresent } from "../../host/index.js";
import { NETWORKS } from "./settings.js";

const FORMAT = 1;

/** A submission becomes a directory's name, so it must match this exactly. */
export const SUBMISSION = /^[0-9a-f]{24}$/;

const createdAt = z.iso.datetime();

export const sandboxFile = z.object({
  createdAt,
  labels: z.record(z.string(), z.string()),
  network: z.enum(NETWORKS),
  /** Overrides `network`, which is then saved as `blocked` so that an older release fails safe. */
  allow: allowListSchema.optional(),
  mounts: z
    .array(
      z.object({
        volumeId: z.string().regex(SUBMISSION),
        path: z.string(),
        access: z.enum(["read-write", "read-only"]),
        subpath: z.string().optional(),
      }),
    )
    .readonly(),
});
export const snapshotFile = z.object({
  createdAt,
  sourceSandboxId: z.string(),
  labels: z.record(z.string(), z.string()).optional(),
});
export const volumeFile = z.object({ createdAt, name: z.string() });

export type SandboxFile = z.output<typeof sandboxFile>;

/** Why a record cannot be used. The resource is listed as failed, and can still be deleted. */
export class Damage {
  readonly reason: string;

  constructor(
    path: string,
    problem: string,
    remedy = "Repair the file, or delete what it describes.",
  ) {
    this.reason = `The record ${path} ${problem}. ${remedy}`;
  }
}

export function readRecord<Fields>(path: string, schema: z.ZodType<Fields>): Fields | Damage {
  let contents: unknown;
  try {
    const text = readIfPresent(path);
    if (text === undefined) return new Damage(path, "is missing");
    contents = JSON.parse(text);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return new Damage(path, code ? `cannot be read (${code})` : "is damaged: it is not JSON");
  }
  const format = z.object({ format: z.int() }).safeParse(contents).data?.format;
  if (format === undefined) return new Damage(path, "is damaged: it names no format");
  if (format !== FORMAT)
    return new Damage(
      path,
      `has format ${format}, and this release reads ${FORMAT}`,
      "Upgrade Beachside.",
    );
  const result = schema.safeParse(contents);
  if (result.success) return result.data;
  return new Damage(path, `is damaged: ${describeIssues(result.error)}`);
}

/** Readers see the old contents or the new, even after a power cut. */
export async function writeAtomically(path: string, contents: string): Promise<void> {
  const draft = `${path}.${randomBytes(4).toString("hex")}`;
  try {
    await writeFile(draft, contents, { flush: true });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

export function writeRecord(path: string, fields: object): Promise<void> {
  return writeAtomically(path, `${JSON.stringify({ format: FORMAT, ...fields }, null, 2)}\n`);
}
