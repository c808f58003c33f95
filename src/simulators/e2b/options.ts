import * as z from "zod";
import type { SimulatorOptions } from "../kit/types.js";

/** What differs between E2B's teams and releases. */
export interface E2bSwitches {
  /** The longest unbroken run: 1 on the Hobby plan. Default 24. */
  readonly maxHours?: number | undefined;
  /** How many sandboxes may run at once. Default: any number. */
  readonly maxRunning?: number | undefined;
  /** Whether the team is in the beta of volumes. Default true. */
  readonly volumes?: boolean | undefined;
  /** Whether a create's `Idempotency-Key` is honoured. Default false. */
  readonly idempotencyKeys?: boolean | undefined;
  /** Whether the 403 for another team's metrics names the key's own team. Default true. */
  readonly namesTeam?: boolean | undefined;
  /** The daemon in new sandboxes. Before 0.5.7 it takes uploads only as forms. Default 0.6.13. */
  readonly envdVersion?: string | undefined;
}

/** The shared options, and E2B's own switches. */
export interface E2bSimulatorOptions extends SimulatorOptions, E2bSwitches {}

export const switchesSchema = z.strictObject({
  maxHours: z.int().positive().default(24),
  maxRunning: z.int().min(0).optional(),
  volumes: z.boolean().default(true),
  idempotencyKeys: z.boolean().default(false),
  namesTeam: z.boolean().default(true),
  envdVersion: z
    .string()
    .regex(/^\d+\.\d+\.\d+$/)
    .default("0.6.13"),
});

export type Switches = z.output<typeof switchesSchema>;
