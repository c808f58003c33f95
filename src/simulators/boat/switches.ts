import * as z from "zod";

/** The account's settings, faults, and choices for what Boat's documentation leaves open. */
export interface BoatSwitches {
  /** What `/me` gives as `user.id`, which it may leave out. Default `usr_simulated`. */
  readonly accountId?: string | null;
  /** Sandboxes are billed to an organization, and shared with its members unless private. */
  readonly organization?: boolean;
  /** A trial: lifetimes end at 7200 s, `xlarge` is refused, and nothing can be saved by name. */
  readonly trial?: boolean;
  /** A stop deletes the sandbox. */
  readonly zeroDataRetention?: boolean;
  /** The account forces snapshots off, so a stop erases the disk. */
  readonly snapshotsOff?: boolean;
  /** Variables by environment name. `default` is attached unless a create opts out. */
  readonly environments?: Readonly<Record<string, Readonly<Record<string, string>>>>;
  /** How many sandboxes may be up at once. Default: any number. */
  readonly runningLimit?: number;
  /** How many saved snapshots the plan includes. Default 10. */
  readonly snapshotLimit?: number;
  /** How creates end. Default `ready`. */
  readonly createsEnd?: "ready" | "error" | "cancelled";
  /** Disk saves fail: a stop shows `failing` and is tried again every 30 s, and a snapshot fails. */
  readonly savesFail?: boolean;
  /** How long a new sandbox is missing from lists, on the simulator's clock. Default 0. */
  readonly listLagMs?: number;
  /** How long a restored or resumed sandbox, already up, answers `sandbox_restoring`. Default 0. */
  readonly restoringMs?: number;
  /** Real time in which a create's key is held and its sandbox does not exist yet. Default 0. */
  readonly acceptMs?: number;
  /** What a repeated key gets once its sandbox is deleted. Default `replay`: the old reply. */
  readonly keyAfterDelete?: "replay" | "not-found" | "create";
  /** Whether `env: {}` drops what a snapshot's source had. Default false. */
  readonly emptyEnvClears?: boolean;
  /** Whether a name that is being saved again still shows its old `snapshotId`. Default true. */
  readonly resaveShowsOldId?: boolean;
  /** Where a deletion rests once the machine is gone. Default `waiting_for_uploads`. */
  readonly deletionRestsAt?: "waiting_for_uploads" | "kept_for_newer_snapshots" | "retrying";
  /** With false, the key may delete a sandbox but not read the deletion. */
  readonly readsDeletions?: boolean;
  /** Boat spells some error codes both ways. Default `sandbox`. */
  readonly codePrefix?: "sandbox" | "boat";
}

export const switchesShape = {
  accountId: z.string().nullable().default("usr_simulated"),
  organization: z.boolean().default(false),
  trial: z.boolean().default(false),
  zeroDataRetention: z.boolean().default(false),
  snapshotsOff: z.boolean().default(false),
  environments: z
    .record(z.string(), z.record(z.string(), z.string()))
    .default({ default: { ACCOUNT_SECRET: "from-the-default-environment" } }),
  runningLimit: z.int().min(0).default(Number.MAX_SAFE_INTEGER),
  snapshotLimit: z.int().min(0).default(10),
  createsEnd: z.enum(["ready", "error", "cancelled"]).default("ready"),
  savesFail: z.boolean().default(false),
  listLagMs: z.number().min(0).default(0),
  restoringMs: z.number().min(0).default(0),
  acceptMs: z.number().min(0).default(0),
  keyAfterDelete: z.enum(["replay", "not-found", "create"]).default("replay"),
  emptyEnvClears: z.boolean().default(false),
  resaveShowsOldId: z.boolean().default(true),
  deletionRestsAt: z
    .enum(["waiting_for_uploads", "kept_for_newer_snapshots", "retrying"])
    .default("waiting_for_uploads"),
  readsDeletions: z.boolean().default(true),
  codePrefix: z.enum(["sandbox", "boat"]).default("sandbox"),
};

export type Switches = Required<BoatSwitches>;
