// The parts of the engine's replies that are used, and what Beachside keeps in its labels.
import * as z from "zod";

/** Images pass their labels on, so every container, image and volume is given its own kind. */
export const KIND = "beachside.kind";
/** One JSON value, so that a commit can blank it: the engine cannot remove a label. */
export const SPEC = "beachside.spec";

export const SUBMISSION = /^[0-9a-f]{24}$/;

export const nameOf = (submission: string): string => `beachside-${submission}`;

export const ofKind = (kind: string, more: object = {}): { filters: string } => ({
  filters: JSON.stringify({ label: [`${KIND}=${kind}`], ...more }),
});

export const strings = z.record(z.string(), z.string());
const labels = strings.nullish().transform((given) => given ?? {});
const time = z.coerce.date().transform((date) => date.toISOString());

export const identified = z.object({ Id: z.string().regex(/^[0-9a-f]{12,}$/) });
export const complaint = z.object({ message: z.string() });

export const engineInfo = z.object({
  OSType: z.string(),
  NCPU: z.number(),
  MemTotal: z.number(),
  MemoryLimit: z.boolean().optional(),
  PidsLimit: z.boolean().optional(),
});
export type EngineInfo = z.output<typeof engineInfo>;

export const container = identified.extend({
  Name: z.string(),
  Created: time,
  State: z.object({ Status: z.string(), Error: z.string().optional() }),
  Config: z.object({ Labels: labels, User: z.string().optional() }),
});
export type Container = z.output<typeof container>;

export const mounted = z.object({
  Mounts: z.array(z.object({ Type: z.string(), Destination: z.string() })).nullish(),
});

export const containers = z.array(identified.extend({ Created: z.number(), Labels: labels }));

export const sandboxSpec = z.object({
  submission: z.string().regex(SUBMISSION),
  labels: strings,
  /** The snapshot or built image that it came from. */
  baseId: z.string().optional(),
  /** The first line of its deadline file. */
  deadline: z.string(),
  hasEnv: z.boolean(),
  resources: z.object({ vcpus: z.number().optional(), memoryMiB: z.number().optional() }),
  mounts: z
    .array(
      z.object({
        volumeId: z.string(),
        path: z.string(),
        access: z.enum(["read-write", "read-only"]),
      }),
    )
    .readonly(),
});
export type SandboxSpec = z.output<typeof sandboxSpec>;

export const image = z.object({
  Created: time,
  Size: z.number(),
  Config: z.object({ Labels: labels }),
});
export const images = z.array(z.object({ RepoTags: z.array(z.string()).nullish() }));

export const volume = z.object({ Name: z.string(), CreatedAt: time.optional(), Labels: labels });
export const volumes = z.object({ Volumes: z.array(volume).nullish() });

export const progressLine = z.object({
  stream: z.string().optional(),
  id: z.string().optional(),
  status: z.string().optional(),
  progressDetail: z
    .object({ current: z.number().optional(), total: z.number().optional() })
    .nullish(),
  errorDetail: complaint.nullish(),
});
export type ProgressLine = z.output<typeof progressLine>;

/** Undefined for text that is not such JSON. */
export function fromJson<Output>(schema: z.ZodType<Output>, text = ""): Output | undefined {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
