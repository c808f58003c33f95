import * as z from "zod";
import { simulatorOptionsSchema } from "../kit/options.js";
import type { DaytonaPermission } from "./types.js";

const PERMISSIONS: readonly DaytonaPermission[] = [
  "write:sandboxes",
  "delete:sandboxes",
  "write:snapshots",
  "delete:snapshots",
  "read:volumes",
  "write:volumes",
  "delete:volumes",
];

export const switchesSchema = z.strictObject({
  server: z.enum(["newer", "older"]).default("newer"),
  organizationId: z
    .string()
    .min(1)
    .default(() => crypto.randomUUID()),
  keyNamesOrganization: z.boolean().default(true),
  permissions: z.array(z.enum(PERMISSIONS)).default([...PERMISSIONS]),
  regions: z.tuple([z.string()], z.string()).default(["us", "eu"]),
  organizationStatus: z.literal([200, 401, 403]).optional(),
  limitedEgress: z.boolean().default(false),
  maxSandboxes: z.int().min(0).optional(),
  failedAuthLimit: z.int().min(0).optional(),
  holdSeconds: z.number().min(0).default(30),
  listLagMs: z.number().min(0).default(100),
  maxTtlMinutes: z.int().positive().optional(),
  ttlAboveMax: z.enum(["clamp", "refuse"]).default("clamp"),
  ttlNeedsRunning: z.boolean().default(false),
  vmAutoPauseMinutes: z.int().min(0).default(0),
  warmPoolsStatus: z.literal([200, 403, 404]).default(404),
  ephemeralOnly: z.boolean().default(false),
  deleteCascadesToPools: z.boolean().default(true),
  captureRecord: z.enum(["early", "late"]).optional(),
  legacyUpload: z.boolean().optional(),
  stoppedStatus: z.int().min(400).max(599).default(400),
  silentExecuteSeconds: z.number().positive().max(86_400).optional(),
  replayPosts: z.boolean().default(false),
  eventSocket: z.boolean().default(true),
  toolboxProxyUrl: z.string().optional(),
  shell: z.string().min(1).optional(),
});

export const optionsSchema = simulatorOptionsSchema.extend(switchesSchema.shape);

export const stageSchema = z.enum([
  "start",
  "start:disk-full",
  "start:timeout",
  "capture",
  "build",
  "delete",
  "access-check",
]);

export type Switches = z.output<typeof switchesSchema>;
