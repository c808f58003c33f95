// The parts of the SDK's replies that are used. Protobuf fills in whatever a reply lacks, so an
// empty or cut one decodes without complaint: these schemas are what notices.
import * as z from "zod";

const word = z.string().min(1);
const time = z
  .date()
  .nullable()
  .transform((date) => date?.toISOString());

export const accountSchema = z.object({ userId: z.string() });
export const orgsSchema = z
  .array(z.object({ id: word, slug: z.string(), isDefault: z.boolean() }))
  .min(1);
export const clusterSchema = z.object({ zone: word });

export const machineSchema = z.object({
  id: word,
  name: word,
  status: word,
  os: word,
  org: z.object({ id: z.string() }).nullable(),
  labels: z.record(z.string(), z.string()),
  networking: z.object({ isolated: z.boolean() }),
  idle: z.object({ suspendAfter: z.number(), hibernateAfter: z.number() }),
  source: z.object({ kind: z.string() }).nullable(),
  createdAt: time,
  deleteAt: time,
});
export const machinesSchema = z.array(machineSchema);
export type Machine = z.output<typeof machineSchema>;

export const deadlineSchema = z.date().transform((date) => date.toISOString());

export const routesSchema = z.array(
  z.object({
    name: z
      .string()
      .nullable()
      .transform((name) => name ?? ""),
    domain: word,
    port: z.number(),
  }),
);
export type Route = z.output<typeof routesSchema>[number];

export const capturedSchema = z.object({ id: word, name: word, version: z.number() });

export const snapshotSchema = z.object({
  id: word,
  name: word,
  status: word,
  storage: word,
  os: word,
  version: z.number().nullable(),
  sizeBytes: z.number(),
  vcpu: z.number(),
  memoryBytes: z.number(),
  createdAt: time,
});
export const snapshotsSchema = z.array(snapshotSchema);
export type Snapshot = z.output<typeof snapshotSchema>;

export const versionsSchema = z.array(
  z.object({ version: z.number(), status: z.string(), staged: z.boolean() }),
);

export const diskSchema = z.object({
  id: word,
  name: z.string(),
  status: word,
  sizeBytes: z.number(),
  createdAt: time.optional(),
  attachments: z
    .array(
      z.object({
        machineId: z.string(),
        machineName: z.string(),
        mountPath: z.string(),
        mountMode: z.string(),
      }),
    )
    .default([]),
});
export const disksSchema = z.array(diskSchema);
export type Disk = z.output<typeof diskSchema>;
