import * as z from "zod";
import { simulatorOptionsSchema } from "../kit/options.js";
import type { SimulatorOptions } from "../kit/types.js";

/** The org's quotas, older servers' behaviour, and choices for what boxd does not document. */
export interface BoxdSimulatorOptions extends SimulatorOptions {
  /** How many machines the org may have. Default: no limit. */
  readonly maxMachines?: number | undefined;
  /** The org's largest machine. Default 8. */
  readonly maxVcpus?: number | undefined;
  /** With false, a create ignores its timer and returns no machine, so the SDK follows up. */
  readonly createSetsExpiry?: boolean | undefined;
  /** With true, raw keys are refused and must be exchanged for a token. */
  readonly keyExchange?: boolean | undefined;
  /** With true, the key belongs to the org and to no user. */
  readonly userlessKey?: boolean | undefined;
  /** How long after `running` a machine's agent first answers, on the simulator's clock. Default 0. */
  readonly agentLagMs?: number | undefined;
  /** Whether a command wakes a sleeping machine, as file calls do. Default true. */
  readonly execWakes?: boolean | undefined;
  /** Whether cancelling a command's stream kills its process group. Default true. */
  readonly cancelKills?: boolean | undefined;
  /** Whether closing a command's stdin kills it. Default false. */
  readonly halfCloseKills?: boolean | undefined;
  /** With true, a destroyed machine reads as `destroyed` instead of not found. */
  readonly showsDestroyed?: boolean | undefined;
  /** Whether a machine can be destroyed while it starts. Default false. */
  readonly destroysWhileStarting?: boolean | undefined;
  /** When a snapshot moves to the archive, on the simulator's clock. Default: never. */
  readonly archiveAfterSeconds?: number | undefined;
}

export const optionsSchema = simulatorOptionsSchema.extend({
  maxMachines: z.int().min(0).optional(),
  maxVcpus: z.int().positive().default(8),
  createSetsExpiry: z.boolean().default(true),
  keyExchange: z.boolean().default(false),
  userlessKey: z.boolean().default(false),
  agentLagMs: z.number().min(0).default(0),
  execWakes: z.boolean().default(true),
  cancelKills: z.boolean().default(true),
  halfCloseKills: z.boolean().default(false),
  showsDestroyed: z.boolean().default(false),
  destroysWhileStarting: z.boolean().default(false),
  archiveAfterSeconds: z.number().positive().optional(),
});

export type Switches = z.output<typeof optionsSchema>;
